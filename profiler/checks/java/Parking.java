import java.lang.reflect.Method;
import java.util.concurrent.Semaphore;

/**
 * Runs virtual threads that leave their carriers in every other way than `Virtual` does: they park,
 * wait, contend for a monitor, and throw into frames that are still frozen. Needs JDK 21.
 */
public class Parking implements Runnable {
    static final RuntimeException SHARED = new IllegalStateException();
    static final Semaphore PERMIT = new Semaphore(1, true);
    static final Object MONITOR = new Object();
    static volatile long sink;

    final Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);

    public Parking() throws ReflectiveOperationException {}

    static long first(int depth, int way) throws InterruptedException { return depth == 0 ? leave(way) : second(depth, way) + 1; }
    static long second(int depth, int way) throws InterruptedException { return first(depth - 1, way) * 3; }

    static long leave(int way) throws InterruptedException {
        if (way == 0) {
            PERMIT.acquire();
            Thread.yield();
            PERMIT.release();
        } else if (way == 1) {
            synchronized (MONITOR) { Thread.yield(); }
        } else if (way == 2) {
            synchronized (MONITOR) {
                MONITOR.notify();
                if (sink % 16 == 0) MONITOR.wait(1);
            }
        } else {
            Thread.yield();
            throw SHARED;
        }
        return 1;
    }

    static void task() {
        for (int i = 0; i < 200; i++) {
            try {
                sink += first(i % 23, i % 4);
            } catch (IllegalStateException | InterruptedException expected) {
                sink++;
            }
        }
    }

    public void run() {
        try {
            Thread[] threads = new Thread[8];
            for (int i = 0; i < threads.length; i++) threads[i] = (Thread) start.invoke(null, (Runnable) Parking::task);
            for (Thread thread : threads) thread.join();
        } catch (ReflectiveOperationException | InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }
}
