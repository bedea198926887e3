/** Allocates eight arrays that are too large for a region of 1 MiB, two of them on a new thread. */
public class Humongous {
    static volatile Object kept;

    static void three() {
        for (int i = 0; i < 6; i++) kept = new byte[1 << 20];
    }

    static void one() {
        for (int i = 0; i < 2; i++) kept = new byte[1 << 20];
    }

    public static void main(String[] args) throws Exception {
        three();
        Thread thread = new Thread(Humongous::one);
        thread.start();
        thread.join();
    }
}
