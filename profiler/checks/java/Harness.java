import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.lang.management.ThreadMXBean;

/** Usage: Harness SECONDS PROGRAM... Runs the programs in turn on a thread named `work`. */
public class Harness {
    static final long TURN_NANOS = 20_000_000;
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static final class Work extends Thread {
        final long nanos;
        final Runnable[] programs;
        volatile long cpuNanos;

        Work(long nanos, Runnable[] programs) {
            super(null, null, "work", 16 << 20);
            this.nanos = nanos;
            this.programs = programs;
        }

        public void run() {
            long end = System.nanoTime() + nanos;
            do {
                for (Runnable program : programs) {
                    // Known keeps to its own share of the time.
                    long turnEnd = System.nanoTime() + (program instanceof Known ? 0 : TURN_NANOS);
                    do program.run(); while (System.nanoTime() < turnEnd);
                }
            } while (System.nanoTime() < end);
            cpuNanos = THREADS.getCurrentThreadCpuTime();
            // A thread that ends has samples with no Java frame, which could not be judged.
            while (true) java.util.concurrent.locks.LockSupport.park();
        }
    }

    static long carrierCpuNanos() {
        long sum = 0;
        for (ThreadInfo thread : THREADS.getThreadInfo(THREADS.getAllThreadIds())) {
            if (thread != null && thread.getThreadName().startsWith("ForkJoinPool")) {
                sum += THREADS.getThreadCpuTime(thread.getThreadId());
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        Runnable[] programs = new Runnable[args.length - 1];
        for (int i = 0; i < programs.length; i++) {
            programs[i] = (Runnable) Class.forName(args[i + 1]).getConstructor().newInstance();
        }
        Work work = new Work(Long.parseLong(args[0]) * 1_000_000_000L, programs);
        work.setDaemon(true);
        work.start();
        while (work.isAlive() && work.cpuNanos == 0) work.join(100);
        if (work.cpuNanos == 0) System.exit(1);
        // Discarded classes are unloaded before their frames are named.
        System.gc();
        Known.report();
        System.out.println("cpu_ns=" + (work.cpuNanos + carrierCpuNanos()));
    }
}
