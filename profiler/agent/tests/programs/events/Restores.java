import java.io.IOException;

/** Starts and stops method profiles through the Java API, on a class that is loaded and compiled. */
public class Restores {
    private native void start0(String event, long interval, boolean reset);
    private native void stop0();
    private native String execute0(String command) throws IOException;
    private native byte[] execute1(String command) throws IOException;
    private native void filterThread0(Thread thread, boolean enable);
    public native long getSamples();

    static final Restores profiler = new Restores();
    static final boolean TELLS_POSITIONS = !System.getProperty("java.version").startsWith("1.8");
    static int sum;

    static class Positions {
        static int ofCaller() {
            return StackWalker.getInstance().walk(frames -> frames.skip(1).findFirst()).get().getByteCodeIndex();
        }
    }

    /** Whether its first instruction is still the first. */
    static boolean isOriginal() { return Positions.ofCaller() == 0; }

    static void hot() { sum++; }

    static void callHot() { for (int i = 0; i < 20_000; i++) hot(); }

    static void restarts() throws IOException {
        profiler.stop0();
        profiler.execute0("start,trace=Restores.restarts");
    }

    static void expect(long samples) {
        Calls.check(profiler.getSamples() == samples, profiler.getSamples() + " samples, not " + samples);
    }

    /** A class that fails to verify is loaded among sound ones. */
    static void withBrokenClass() throws Exception {
        int pop = 87, exit = 177;
        Class<?>[] classes = new Class<?>[5];
        for (int i = 0; i < classes.length; i++) {
            classes[i] = Calls.Isolated.define(Calls.assemble("Made" + i, 0, new int[] {i == 2 ? pop : 0}, exit));
        }
        profiler.execute0("start,event=Made*.run");
        for (int i : new int[] {0, 1, 3, 4}) classes[i].getMethod("run").invoke(null);
        expect(4);
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        if (args.length > 1) {
            withBrokenClass();
            return;
        }
        for (int round = 0; round < 2; round++) {
            callHot();
            profiler.start0("Restores.hot", 100, true);
            callHot();
            profiler.stop0();
            callHot();
            expect(200);
        }
        if (TELLS_POSITIONS) {
            profiler.execute0("start,trace=Restores.isOriginal");
            Calls.check(!isOriginal(), "not rewritten");
            profiler.stop0();
            Calls.check(isOriginal(), "not restored");
        }
        // A call that began in one profile is not counted in the next.
        profiler.execute0("start,trace=Restores.restarts");
        restarts();
        expect(0);
        profiler.stop0();
        System.out.println("checked");
    }
}
