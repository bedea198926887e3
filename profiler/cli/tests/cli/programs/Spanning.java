import one.profiler.Span;

/** Makes a span for each byte of its input, and never loads the library. */
public class Spanning {
    public static void main(String[] args) throws Exception {
        do {
            Span.end(Span.start(), "request");
            System.out.println("ready");
        } while (System.in.read() >= 0);
    }
}
