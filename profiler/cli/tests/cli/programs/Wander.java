import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;

/** For each byte of its input, spends 300 ms of CPU time in ever new deep stacks. Its main thread never wakes. */
public class Wander extends Thread {
    static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    static final Random random = new Random(1);
    static volatile long sink;

    static void left(int depth) { descend(depth - 1); }
    static void right(int depth) { descend(depth - 1); }

    static void descend(int depth) {
        if (depth == 0) {
            for (long end = System.nanoTime() + 3_000_000; System.nanoTime() < end; ) sink++;
        } else if (random.nextBoolean()) {
            left(depth);
        } else {
            right(depth);
        }
    }

    public void run() {
        try {
            for (System.out.println("ready"); System.in.read() >= 0; System.out.println("ready")) {
                long end = threads.getCurrentThreadCpuTime() + 300_000_000;
                while (threads.getCurrentThreadCpuTime() < end) descend(500);
            }
        } catch (java.io.IOException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread worker = new Wander();
        worker.start();
        worker.join();
    }
}
