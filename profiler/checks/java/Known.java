/**
 * Spends measured CPU time at stacks that the JVM itself describes, with their lines. The scenes
 * share their methods, and take 1, 2 and 3 parts of the time.
 */
public class Known implements Runnable {
    static final int SCENES = 3, IN_C = 2;
    /** Several ticks: on a busy machine a timer fires ticks late, which would move samples into the next scene. */
    static final long PART_NANOS = 13_000_000;
    /** One set of scenes for platform threads, and one for virtual ones. */
    static final Throwable[] STACKS = new Throwable[2 * SCENES];
    static final long[] NANOS = new long[2 * SCENES];
    static final long[] ROUNDS = {10_000, 10_000};
    static volatile long sink;

    static {
        System.loadLibrary("callbacks");
        // Binding the methods takes time, which no scene should count.
        sink = burnInC(cpuNanos() & 1);
    }

    static native long cpuNanos();
    static native long burnInC(long rounds);

    static long burn(long rounds) {
        long x = sink;
        for (long i = 0; i < rounds; i++) x = x * 31 + (x >>> 7) + i;
        return x;
    }

    /** Not `inEarnest`, a scene only helps to get its methods compiled and inlined. */
    static void first(int scene, int depth, boolean inEarnest) {
        if (depth == 0) {
            if (inEarnest) measure(scene);
        } else if (depth % 2 == scene % 2) {
            second(scene, depth, inEarnest);
        } else {
            second(scene, depth, inEarnest);
        }
    }

    static void second(int scene, int depth, boolean inEarnest) { third(scene, depth, inEarnest); }

    static void third(int scene, int depth, boolean inEarnest) {
        // The older frames of a virtual thread then stay in the heap.
        if (inEarnest && scene >= SCENES && depth % 20 == 1) Thread.yield();
        first(scene, depth - 1, inEarnest);
    }

    static void measure(int scene) {
        int inC = scene % SCENES == IN_C ? 1 : 0;
        if (STACKS[scene] == null) STACKS[scene] = new Throwable();
        long start = cpuNanos(), now = start;
        do {
            long before = now;
            sink = inC == 1 ? burnInC(ROUNDS[inC]) : burn(ROUNDS[inC]);
            // On any machine, a call is short beside a part and long beside reading the clock.
            if ((now = cpuNanos()) - before < PART_NANOS / 8) ROUNDS[inC] *= 2;
        } while (now - start < PART_NANOS * (1 + scene % SCENES));
        NANOS[scene] += now - start;
    }

    static void play(int firstScene) {
        for (int scene = firstScene; scene < firstScene + SCENES; scene++) {
            for (int i = 0; i < 40; i++) first(scene, 5, false);
            first(scene, 3 + 30 * (scene % SCENES), true);
        }
    }

    /** Takes a quarter of its thread's CPU time, however long the other programs run at a stretch. */
    public void run() {
        while (4 * (NANOS[0] + NANOS[1] + NANOS[2]) < cpuNanos()) play(0);
    }

    /** Prints each scene's time and stack from `run` on. Lines from `measure` on are left open. */
    static void report() {
        for (int scene = 0; scene < STACKS.length; scene++) {
            if (STACKS[scene] == null) continue;
            boolean inC = scene % SCENES == IN_C;
            String stack = "Known.measure;" + (inC ? "Known.burnInC;Java_Known_burnInC;known_outer;known_inner" : "Known.burn");
            StackTraceElement[] frames = STACKS[scene].getStackTrace();
            for (int i = 1; !frames[i - 1].getMethodName().equals("run"); i++) {
                stack = frames[i].getClassName() + "." + frames[i].getMethodName() + ":" + frames[i].getLineNumber() + ";" + stack;
            }
            System.out.println("known " + stack + " " + NANOS[scene]);
        }
    }
}
