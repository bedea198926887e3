/** The functions of natives.c. */
final class Natives {
    static {
        System.load(System.getProperty("natives"));
    }

    /** Runs a command as an attach would, and returns the agent's result. */
    static int command(String options) {
        return attach(System.getProperty("agent"), options);
    }

    private static native int attach(String library, String options);

    /** Spins in a library that is opened for this call alone. */
    static native void spinInPlugin(String library, int micros);

    /** Spins on a thread that the JVM does not know, with rubbish for a frame pointer. */
    static native void spinOnHostileThread(int micros, long seed);

    /** Waits in epoll_wait, poll or nanosleep, and says whether a signal cut that short. */
    static native boolean isInterrupted(int call, int millis);

    static native void readZeroes(int megabytes);

    /** Makes perf_event_open fail on this thread, as it does in most containers. */
    static native void denyPerfEvents();

    static native void kill();

    static native void crash();
}
