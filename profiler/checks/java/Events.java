import java.util.concurrent.Semaphore;

/**
 * Usage: Events SECONDS. A platform thread and then a virtual one each compute, allocate, call
 * `malloc` and wait for a monitor, deep in their stacks. Prints the totals. Needs JDK 21.
 */
public class Events implements Runnable {
    static final int DEPTH = 50, BYTES = 4096, BLOCKS = 512, LEAST_ROUNDS = 30;
    static final Object MONITOR = new Object();
    static final Semaphore WANTED = new Semaphore(0), HELD = new Semaphore(0);
    static volatile long sink;
    static volatile Object garbage;
    static long nanos, otherNanos, bytes;

    static { System.loadLibrary("callbacks"); }

    static native void grab(int blocks, int bytes);

    static void first(int depth) throws Exception { if (depth == 0) work(); else second(depth); }
    static void second(int depth) throws Exception { third(depth); }
    static void third(int depth) throws Exception { first(depth - 1); }

    static void work() throws Exception {
        // A virtual thread comes back with its older frames still in the heap.
        Thread.sleep(1);
        compute();
        long computed = System.nanoTime();
        allocate();
        grab(BLOCKS, BYTES);
        bytes += BLOCKS * BYTES;
        WANTED.release();
        HELD.acquire();
        contend();
        otherNanos = System.nanoTime() - computed;
    }

    /** Half of each round at least: on a slow machine, the wall clock sampler comes by only a few times. */
    static void compute() {
        long end = Known.cpuNanos() + 10_000_000, wallEnd = System.nanoTime() + otherNanos;
        while (Known.cpuNanos() < end || System.nanoTime() < wallEnd) sink += Known.burn(20_000);
    }

    static void allocate() { for (int i = 0; i < BLOCKS; i++) garbage = new byte[BYTES - 16]; }

    static void contend() { synchronized (MONITOR) { sink++; } }

    public void run() {
        try {
            long end = System.nanoTime() + nanos;
            for (int round = 0; round < LEAST_ROUNDS || System.nanoTime() < end; round++) first(DEPTH);
        } catch (Exception unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static final class Holder extends Thread {
        public void run() {
            try {
                while (true) {
                    WANTED.acquire();
                    synchronized (MONITOR) {
                        HELD.release();
                        Thread.sleep(10);
                    }
                }
            } catch (InterruptedException done) {
                return;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        nanos = Long.parseLong(args[0]) * 500_000_000L;
        Thread holder = new Holder();
        holder.start();
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        Thread virtual = (Thread) Class.forName("java.lang.Thread$Builder").getMethod("unstarted", Runnable.class).invoke(builder, new Events());
        virtual.setName("virtual");
        for (Thread thread : new Thread[] {new Thread(new Events(), "platform"), virtual}) {
            bytes = 0;
            thread.start();
            thread.join();
            System.out.println(thread.getName() + " " + bytes);
        }
        holder.interrupt();
    }
}
