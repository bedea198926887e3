package one.profiler;

/** The number that a profile shows for each stack. */
public enum Counter {
    /** How often it was sampled. */
    SAMPLES,
    /** The nanoseconds or bytes that its samples stand for. */
    TOTAL
}
