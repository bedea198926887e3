package one.profiler;

import java.io.IOException;
import java.util.Objects;

/** The profiler of this JVM. {@link AsyncProfilerMXBean} describes its commands. */
public class AsyncProfiler implements AsyncProfilerMXBean {
    private static final AsyncProfiler INSTANCE = new AsyncProfiler();
    private static boolean isLinked;

    private AsyncProfiler() {}

    /**
     * Finds and loads the library for this CPU and C library, unless the JVM has one already.
     *
     * @throws UnsatisfiedLinkError if there is none, with the places that were tried
     */
    public static AsyncProfiler getInstance() {
        return getInstance(null);
    }

    /** Like {@link #getInstance()}, with the library's path. Only the first call's path counts. */
    public static synchronized AsyncProfiler getInstance(String libPath) {
        if (!isLinked) {
            // The library binds the classes that are ready when it loads, whatever shading has named them.
            Recording.state();
            if (libPath != null) {
                Library.load(libPath);
            } else if (!INSTANCE.hasLibrary()) {
                Library.load();
            }
            isLinked = true;
        }
        return INSTANCE;
    }

    private boolean hasLibrary() {
        try {
            getSamples();
            return true;
        } catch (UnsatisfiedLinkError none) {
            return false;
        }
    }

    @Override
    public void start(String event, long interval) {
        start0(Objects.requireNonNull(event, "event"), interval, true);
    }

    @Override
    public void resume(String event, long interval) {
        start0(Objects.requireNonNull(event, "event"), interval, false);
    }

    @Override
    public void stop() {
        stop0();
    }

    @Override
    public String execute(String command) throws IOException {
        return execute0(Objects.requireNonNull(command, "command"));
    }

    @Override
    public native long getSamples();

    @Override
    public String getVersion() {
        return execute0("version");
    }

    @Override
    public String dumpCollapsed(Counter counter) {
        return execute0("collapsed," + option(counter));
    }

    @Override
    public String dumpTraces(int maxTraces) {
        return execute0("traces" + limit(maxTraces));
    }

    @Override
    public String dumpFlat(int maxMethods) {
        return execute0("flat" + limit(maxMethods));
    }

    @Override
    public byte[] dumpOtlp(Counter counter) {
        return execute1("otlp," + option(counter));
    }

    /** Lets the option {@code filter} pass this thread, or the current one for null. */
    public void addThread(Thread thread) {
        filter(thread, true);
    }

    /** Undoes {@link #addThread}. */
    public void removeThread(Thread thread) {
        filter(thread, false);
    }

    private void filter(Thread thread, boolean passes) {
        // The library reads another thread with guarded loads, so it may end meanwhile.
        filterThread0(thread == Thread.currentThread() ? null : thread, passes);
    }

    private static String option(Counter counter) {
        return counter == Counter.SAMPLES ? "samples" : "total";
    }

    private static String limit(int count) {
        return count == 0 ? "" : "=" + count;
    }

    private native void start0(String event, long interval, boolean reset);

    private native void stop0();

    /** Throws IOException too, for a command that names a file. */
    private native String execute0(String command);

    private native byte[] execute1(String command);

    private native void filterThread0(Thread thread, boolean enable);
}
