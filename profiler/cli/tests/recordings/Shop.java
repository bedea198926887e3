import java.nio.ByteBuffer;
import java.util.concurrent.locks.ReentrantLock;

/** The program in d054f9b.jfr. Each method causes one kind of event. */
public class Shop {
    static final ReentrantLock LOCK = new ReentrantLock();
    static final Object[] KEPT = new Object[3];
    static volatile long sink;

    static void compute() {
        for (int i = 0; i < 40_000_000; i++) sink++;
    }

    static void allocate() {
        for (int i = 0; i < 2; i++) KEPT[i] = new long[1 << 21];
        for (int i = 0; i < 3; i++) sink += new byte[1 << 24].length;
        System.gc();
    }

    static void leak() {
        KEPT[2] = ByteBuffer.allocateDirect(1 << 25);
    }

    static synchronized void enter() {}

    static void park() {
        LOCK.lock();
    }

    static void nap() throws Exception {
        Thread.sleep(600);
    }

    static class Waiter extends Thread {
        Waiter() { super("w\u00e4iter"); }

        public void run() {
            enter();
            park();
        }
    }

    public static void main(String[] args) throws Exception {
        compute();
        allocate();
        leak();
        Thread waiter = new Waiter();
        LOCK.lock();
        synchronized (Shop.class) {
            waiter.start();
            nap();
        }
        nap();
        LOCK.unlock();
        waiter.join();
    }
}
