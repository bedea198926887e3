import one.profiler.Span;
import one.profiler.TraceContext;

/** Unmounts, and then its work again in a span and with trace ids. */
public class Traced {
    public static void main(String[] args) throws Exception {
        Unmounts.main(args);
        long start = Span.start();
        try (TraceContext context = TraceContext.enter(-1, -2, -3)) {
            new Unmounts().run();
        }
        Span.end(start, "request");
    }
}
