import java.util.ArrayList;
import java.util.List;
import one.profiler.AsyncProfiler;
import one.profiler.TraceContext;

/** Usage: Requests COMMAND platform|virtual. Three threads take turns, and each method has its own ids. */
public class Requests {
    static volatile long sink;
    static volatile boolean isDone;

    static void burn() {
        for (long end = System.nanoTime() + 1_700_000; System.nanoTime() < end; ) sink++;
    }

    /** Lets another virtual thread have the carrier. */
    static void work() {
        burn();
        Thread.yield();
        burn();
    }

    static void first() { work(); }
    static void nested() { work(); }
    static void second() { work(); }
    static void untraced() { work(); }

    static void serveFirst() {
        try (TraceContext request = TraceContext.enter("F0000000000000010000000000000002", "000000000000000a")) {
            try (TraceContext query = TraceContext.enter(0xf000000000000001L, 2, 0xb)) {
                nested();
            }
            first();
        }
    }

    static void serveSecond() {
        TraceContext request = TraceContext.enter(0, 3, -1);
        second();
        TraceContext leftOpen = TraceContext.enter(9, 9, 9);
        request.close();
        leftOpen.close();
        untraced();
    }

    static Thread start(boolean isVirtual, Runnable request) throws Exception {
        Runnable task = () -> {
            while (!isDone) request.run();
        };
        if (isVirtual) return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        Thread thread = new Thread(task);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        AsyncProfiler profiler = AsyncProfiler.getInstance();
        profiler.execute(args[0]);
        List<Thread> threads = new ArrayList<>();
        for (Runnable request : new Runnable[] {Requests::serveFirst, Requests::serveSecond, Requests::untraced}) {
            threads.add(start(args[1].equals("virtual"), request));
        }
        // Counted from here, past the JVM's start.
        for (long enough = profiler.getSamples() + 900; profiler.getSamples() < enough; ) Thread.sleep(20);
        isDone = true;
        for (Thread thread : threads) thread.join();
    }
}
