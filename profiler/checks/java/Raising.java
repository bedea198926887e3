/** Returns from C with an exception pending, which a stub then hands to the caller's handler. */
public class Raising implements Runnable {
    static volatile long sink;
    static final RuntimeException SHARED = new IllegalStateException();

    static { System.loadLibrary("callbacks"); }

    static native void raise(Throwable exception);

    public void run() {
        for (int i = 0; i < 100; i++) {
            try {
                raise(SHARED);
            } catch (IllegalStateException expected) {
                sink++;
            }
        }
    }
}
