package one.profiler;

import java.io.IOException;

/** What the profiler offers through JMX. A command that fails throws {@link IllegalStateException}. */
public interface AsyncProfilerMXBean {
    String OBJECT_NAME = "one.profiler:type=AsyncProfiler";

    /** Drops earlier samples and starts. The interval is in the event's unit, and 0 is its default. */
    void start(String event, long interval);

    /** Like {@link #start}, but keeps the earlier samples. */
    void resume(String event, long interval);

    /** The samples stay, for any number of dumps. */
    void stop();

    /**
     * Runs a command in the agent's syntax, such as {@code stop,file=out.html}.
     *
     * @return its output, or {@code OK} if that went to a file
     * @throws IllegalArgumentException for bad options
     * @throws IOException if the file cannot be written
     */
    String execute(String command) throws IOException;

    /** How many samples the current or the last profile has. */
    long getSamples();

    String getVersion();

    /** One line for each stack. */
    String dumpCollapsed(Counter counter);

    /** The heaviest stacks as text, or all of them for 0. */
    String dumpTraces(int maxTraces);

    /** The heaviest innermost frames as text, or all of them for 0. */
    String dumpFlat(int maxMethods);

    /** OpenTelemetry's {@code ProfilesData}, as protobuf. */
    byte[] dumpOtlp(Counter counter);
}
