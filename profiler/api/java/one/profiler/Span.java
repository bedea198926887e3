package one.profiler;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Writes stretches of the current thread's time into the JFR file, as {@code profiler.Span} events.
 * While no such file is being written, each method only reads a field. A tag may be null.
 */
public class Span {
    private static final long NOT_RECORDING = 0;
    private static final ThreadLocal<ByteBuffer> LAST_SAMPLE = new ThreadLocal<>();

    private Span() {}

    /** Returns the value to give to {@link #end} or {@link #endIfProfiled}. */
    public static long start() {
        return isRecording() ? Recording.timestamp() : NOT_RECORDING;
    }

    public static void end(long startTime, String tag) {
        if (startTime != NOT_RECORDING) emit(startTime, Recording.timestamp(), tag);
    }

    /** Like {@link #end}, but leaves out a span in which the thread was not sampled. */
    public static void endIfProfiled(long startTime, String tag) {
        if (startTime != NOT_RECORDING && maybeSampledSince(startTime)) end(startTime, tag);
    }

    /** Both times are by {@link Recording#timestamp}. A span that ends before it starts is left out. */
    public static void emit(long startTime, long endTime, String tag) {
        if (isRecording()) Recording.emitSpan(startTime, endTime, tag);
    }

    /** Like {@link #emit}, but leaves out a span if the thread was not sampled since its start. */
    public static void emitIfProfiled(long startTime, long endTime, String tag) {
        if (maybeSampledSince(startTime)) emit(startTime, endTime, tag);
    }

    private static boolean isRecording() {
        return Recording.state() == Recording.RUNNING;
    }

    private static boolean maybeSampledSince(long time) {
        if (!isRecording()) return false;
        // Samples are noted for its carriers, of which it may have had many.
        if (Threads.virtualId() != 0) return true;
        ByteBuffer lastSample = LAST_SAMPLE.get();
        if (lastSample == null) {
            lastSample = Recording.getThreadLocalBuffer().order(ByteOrder.nativeOrder());
            LAST_SAMPLE.set(lastSample);
        }
        return lastSample.getLong(0) >= time;
    }
}
