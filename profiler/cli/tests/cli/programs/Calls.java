import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.concurrent.Callable;
import javax.management.ObjectName;
import one.profiler.*;

/** Calls each method of the jar. Run it with -ea. With an argument, it asks only the MXBean. */
public class Calls {
    static volatile long sink;

    /** Works until it has been sampled below that caller. */
    static void burn(AsyncProfiler profiler, String caller) {
        while (!profiler.dumpCollapsed(Counter.SAMPLES).contains(caller + ";Calls.burn")) {
            for (int i = 0; i < 500; i++) sink += new byte[9999].hashCode();
        }
    }

    static void refuses(Class<?> expected, Callable<?> call) {
        try {
            call.call();
        } catch (Exception thrown) {
            assert thrown.getClass() == expected : thrown;
            return;
        }
        throw new AssertionError("no " + expected);
    }

    static void spans(AsyncProfiler profiler) throws IOException {
        Span.end(Span.start(), "before");
        profiler.execute("start,event=" + (isJava8() ? "ctimer,interval=1ms" : "alloc,alloc=64k") + ",chunksize=1,file=spans.jfr");
        assert Recording.state() == Recording.RUNNING;
        long start = Span.start();
        burn(profiler, "Calls.spans");
        Span.endIfProfiled(start, "sampled");
        long later = Recording.timestamp() + 3600 * Recording.clockFrequency();
        Span.emitIfProfiled(later, later + 1, "unsampled");
        Span.emit(start + 1, start, "backwards");
        Span.emit(start, start + 7000, "gr\u00f6\u00dfe-\ud83d\ude00");
        // This ends a chunk.
        profiler.execute("dump");
        Span.emit(start, start + 8000, null);
        Span.emit(start, start + 9000, new String(new char[5000]).replace('\0', 'x'));
        profiler.stop();
        assert Recording.state() == Recording.STOPPED;
        Span.emit(start, start + 1, "after");
    }

    static boolean isJava8() {
        return System.getProperty("java.version").startsWith("1.");
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            ObjectName name = new ObjectName(AsyncProfilerMXBean.OBJECT_NAME);
            System.out.print(ManagementFactory.getPlatformMBeanServer()
                    .invoke(name, "execute", new Object[] {"status"}, new String[] {"java.lang.String"}));
            return;
        }
        assert Recording.state() == Recording.UNAVAILABLE && Span.start() == 0;
        TraceContext.enter(1, 2, 3).close();
        AsyncProfiler profiler = AsyncProfiler.getInstance();
        assert Recording.state() == Recording.STOPPED && profiler == AsyncProfiler.getInstance("/no/such");

        profiler.start(isJava8() ? Events.CTIMER : Events.ALLOC, 1_000_000);
        refuses(IllegalStateException.class, () -> profiler.execute("start"));
        refuses(IllegalArgumentException.class, () -> profiler.execute("start,interval=soon"));
        refuses(IOException.class, () -> profiler.execute("dump,file=no/such.html"));
        refuses(NullPointerException.class, () -> profiler.execute(null));
        refuses(IllegalArgumentException.class, () -> TraceContext.enter("abc", "0000000000000001"));
        refuses(IllegalArgumentException.class, () -> TraceContext.enter("00000000000000000000000000000001", "+000000000000001"));
        burn(profiler, "Calls.main");
        profiler.stop();
        long samples = profiler.getSamples();
        profiler.resume(Events.WALL, 0);
        for (Thread thread : new Thread[] {null, Thread.currentThread(), new Thread()}) {
            profiler.addThread(thread);
            profiler.removeThread(thread);
        }
        profiler.stop();
        assert profiler.getSamples() >= samples;

        spans(profiler);
        assert profiler.dumpTraces(1).split("\n--- ").length == 2 : profiler.dumpTraces(1);
        assert profiler.dumpFlat(0).contains("percent") && profiler.dumpOtlp(Counter.TOTAL).length > 0;
        assert !profiler.dumpCollapsed(Counter.TOTAL).equals(profiler.dumpCollapsed(Counter.SAMPLES));
        System.out.print(profiler.getVersion());
    }
}
