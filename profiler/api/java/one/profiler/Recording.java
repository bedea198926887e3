package one.profiler;

import java.nio.ByteBuffer;

/** Whether a JFR file is being written, and the clock of its events. Using it loads no library. */
public class Recording {
    /** This JVM has no profiler, so far. */
    public static final int UNAVAILABLE = 0;
    /** The profiler is there, and writes no JFR. */
    public static final int STOPPED = 1;
    /** The profiler writes JFR. */
    public static final int RUNNING = 2;

    /** Only the library writes this. */
    private static volatile int state;

    static {
        try {
            registerNatives();
        } catch (UnsatisfiedLinkError none) {
            // A library that comes later looks for this class.
        }
    }

    private Recording() {}

    public static int state() {
        return state;
    }

    /** The ticks of {@link #timestamp} in a second. */
    public static long clockFrequency() {
        return 1_000_000_000L;
    }

    /** Now, on the clock of the samples. */
    public static long timestamp() {
        return System.nanoTime();
    }

    private static native int registerNatives();

    /** Eight bytes in the CPU's order: the time of this thread's last sample. */
    static native ByteBuffer getThreadLocalBuffer();

    static native void emitSpan(long startTime, long endTime, String tag);

    /** The first argument is 0 on a platform thread. */
    static native void setTraceIds(long virtualThread, long traceIdHigh, long traceIdLow, long spanId);
}
