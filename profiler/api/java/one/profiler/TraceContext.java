package one.profiler;

/**
 * Puts a trace's and a span's id on the current thread's samples, in JFR and OTLP, until it is closed.
 * On a virtual thread, the ids follow that thread from one carrier to the next. Using it loads no library.
 *
 * <pre>{@code
 * try (TraceContext context = TraceContext.enter(traceId, spanId)) {
 *     handle(request);
 * }
 * }</pre>
 */
public final class TraceContext implements AutoCloseable {
    private static final int DIGITS_OF_LONG = 16;
    private static final ThreadLocal<TraceContext> INNERMOST = new ThreadLocal<>();

    private final long traceIdHigh;
    private final long traceIdLow;
    private final long spanId;
    private final TraceContext outer = INNERMOST.get();

    private TraceContext(long traceIdHigh, long traceIdLow, long spanId) {
        this.traceIdHigh = traceIdHigh;
        this.traceIdLow = traceIdLow;
        this.spanId = spanId;
    }

    /** A trace id of zero stands for none. */
    public static TraceContext enter(long traceIdHigh, long traceIdLow, long spanId) {
        TraceContext context = new TraceContext(traceIdHigh, traceIdLow, spanId);
        makeInnermost(context);
        return context;
    }

    /**
     * Takes the ids as W3C's {@code traceparent} and OpenTelemetry spell them.
     *
     * @throws IllegalArgumentException unless they are 32 and 16 hexadecimal digits
     */
    public static TraceContext enter(String traceId, String spanId) {
        if (traceId.length() != 2 * DIGITS_OF_LONG || spanId.length() != DIGITS_OF_LONG) {
            throw new IllegalArgumentException("A trace id has 32 hexadecimal digits and a span id 16, unlike '"
                    + traceId + "' and '" + spanId + "'");
        }
        return enter(parse(traceId, 0), parse(traceId, DIGITS_OF_LONG), parse(spanId, 0));
    }

    /**
     * Brings back the ids from before this context, and so closes those inside it.
     * It does nothing a second time, or on another thread.
     */
    @Override
    public void close() {
        TraceContext open = INNERMOST.get();
        while (open != null && open != this) open = open.outer;
        if (open == this) makeInnermost(outer);
    }

    private static void makeInnermost(TraceContext context) {
        INNERMOST.set(context);
        if (Recording.state() == Recording.UNAVAILABLE) return;
        if (context == null) {
            Recording.setTraceIds(Threads.virtualId(), 0, 0, 0);
        } else {
            Recording.setTraceIds(Threads.virtualId(), context.traceIdHigh, context.traceIdLow, context.spanId);
        }
    }

    private static long parse(String id, int start) {
        long value = 0;
        for (int index = start; index < start + DIGITS_OF_LONG; index++) {
            char letter = id.charAt(index);
            int digit = letter < 0x80 ? Character.digit(letter, 16) : -1;
            if (digit < 0) throw new IllegalArgumentException("The id '" + id + "' is not hexadecimal");
            value = value << 4 | digit;
        }
        return value;
    }
}
