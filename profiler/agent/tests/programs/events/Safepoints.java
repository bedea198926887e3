import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** A thread in delay() keeps 12 safepoints waiting. Then prompt() spins for 400 ms, and delays none. */
public class Safepoints {
    static final long BYTES = 200 << 20;
    static volatile int rounds;
    static volatile boolean isDone;

    static void delay(Unsafe unsafe, long block) {
        for (; !isDone; rounds++) unsafe.setMemory(block, BYTES, (byte) rounds);
    }

    static long cpuTime() { return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime(); }

    static void prompt() {
        for (long start = cpuTime(); cpuTime() - start < 400_000_000;) {}
    }

    public static void main(String[] args) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        long block = unsafe.allocateMemory(BYTES);
        Thread thread = new Thread(() -> delay(unsafe, block));
        thread.start();
        for (int i = 0; i < 12; i++) {
            for (int seen = rounds; rounds == seen;) Thread.sleep(1);
            Thread.getAllStackTraces();
        }
        isDone = true;
        thread.join();
        prompt();
    }
}
