import java.util.function.IntSupplier;

/** Makes calls that no compiler can bind. */
public class Dispatch {
    static class First implements IntSupplier { public int getAsInt() { return 1; } }
    static class Second implements IntSupplier { public int getAsInt() { return 2; } }
    static class Third implements IntSupplier { public int getAsInt() { return 3; } }

    static volatile int sink;

    static int call(IntSupplier[] suppliers) {
        int sum = 0;
        for (int i = 0; i < 30_000; i++) sum += suppliers[i % 3].getAsInt();
        return sum;
    }

    public static void main(String[] args) {
        IntSupplier[] suppliers = {new First(), new Second(), new Third()};
        long end = Script.THREADS.getCurrentThreadCpuTime() + 700_000_000;
        while (Script.THREADS.getCurrentThreadCpuTime() < end) sink += call(suppliers);
    }
}
