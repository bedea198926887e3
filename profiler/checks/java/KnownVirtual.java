/** Plays the scenes of {@link Known} on a virtual thread, which yields on its way to each. Needs JDK 21. */
public class KnownVirtual implements Runnable {
    static final class Task implements Runnable {
        public void run() { Known.play(Known.SCENES); }
    }

    public void run() {
        try {
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, new Task())).join();
        } catch (ReflectiveOperationException | InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }
}
