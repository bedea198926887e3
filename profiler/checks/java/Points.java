/**
 * Usage: Points LIBRARY EVENT... Profiles the same work under each event, into files named from 0.
 * `three` calls `getppid` thirty times and `one` ten times. For `nativelock`, `contend` waits.
 */
public class Points {
    static { System.loadLibrary("points"); }

    /** Gives the profiler's error, or null. */
    static native String execute(String library, String command);
    static native void visit(int times);
    static native void contend();

    static void three() { visit(30); }
    static void one() { visit(10); }

    public static void main(String[] args) {
        // The first call of a native method looks it up, which is not the work.
        visit(0);
        for (int i = 1; i < args.length; i++) {
            String error = execute(args[0], "start,log=stdout,event=" + args[i]);
            if (error != null) {
                System.out.println(error);
                continue;
            }
            three();
            one();
            if (args[i].equals("nativelock")) contend();
            execute(args[0], "stop,collapsed,file=" + (i - 1));
        }
    }
}
