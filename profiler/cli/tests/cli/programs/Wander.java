import java.util.Random;

/** Works a fifth of the time, always in a new deep stack, until its input closes. */
public class Wander {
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

    public static void main(String[] args) throws Exception {
        Thread worker = new Thread(() -> {
            while (true) {
                descend(500);
                java.util.concurrent.locks.LockSupport.parkNanos(12_000_000);
            }
        }, "worker");
        worker.setDaemon(true);
        worker.start();
        System.out.println("ready");
        System.in.read();
    }
}
