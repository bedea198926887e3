package one.profiler;

/** Knows virtual threads, in code that must also run on Java 8. */
final class Threads {
    private static final Class<?> VIRTUAL = find("java.lang.VirtualThread");

    private Threads() {}

    /** The current thread's id if it is virtual, or else 0. */
    static long virtualId() {
        Thread thread = Thread.currentThread();
        return thread.getClass() == VIRTUAL ? thread.getId() : 0;
    }

    private static Class<?> find(String name) {
        try {
            // Initializing it would start the scheduler's threads.
            return Class.forName(name, false, null);
        } catch (ClassNotFoundException olderJava) {
            return null;
        }
    }
}
