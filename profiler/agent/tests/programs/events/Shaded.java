import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** Declares the native methods that async-profiler's jar does, under another name, and checks each. */
public class Shaded {
    private native void start0(String event, long interval, boolean reset);
    private native void stop0();
    private native String execute0(String command) throws IOException;
    private native byte[] execute1(String command) throws IOException;
    private native void filterThread0(Thread thread, boolean enable);
    public native long getSamples();

    static final Shaded profiler = new Shaded();
    static final List<Object> kept = new ArrayList<>();

    static void check(boolean holds, Object evidence) {
        if (!holds) throw new AssertionError(evidence);
    }

    static void fails(String command, Class<?> expected, String message) {
        try {
            throw new AssertionError(profiler.execute0(command));
        } catch (Exception e) {
            check(e.getClass() == expected && e.getMessage().contains(message), e);
        }
    }

    static void grüße() {
        for (long start = System.nanoTime(); System.nanoTime() - start < 100_000_000;) {}
    }

    static void startsAndResumes() throws IOException {
        profiler.start0("ctimer", 1_000_000, true);
        while (!profiler.execute0("collapsed").contains("Shaded.grüße")) grüße();
        fails("start", IllegalStateException.class, "already started");
        profiler.stop0();
        long samples = profiler.getSamples();
        profiler.start0("ctimer", 0, false);
        check(samples > 0 && profiler.getSamples() >= samples, "resume lost samples");
        profiler.stop0();
        String stacks = profiler.execute0("collapsed");
        check(stacks.contains("Shaded.grüße"), stacks);
        String same = new String(profiler.execute1("collapsed"), StandardCharsets.UTF_8);
        check(same.length() == stacks.length(), same);
        check(profiler.execute0("collapsed,file=out.txt").equals("OK"), "no OK");
    }

    static void throwsWhatTheJarDeclares() {
        fails("stop", IllegalStateException.class, "not active");
        fails("start,interval=soon", IllegalArgumentException.class, "soon");
        fails("collapsed,file=missing/out.txt", IOException.class, "missing/out.txt");
        fails(null, NullPointerException.class, "null");
    }

    static Thread sleeper(String name) {
        Thread thread = new Thread(() -> {
            while (true) java.util.concurrent.locks.LockSupport.park();
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void filtersThreads() throws Exception {
        Thread added = sleeper("added"), removed = sleeper("removed");
        profiler.filterThread0(null, true);
        profiler.filterThread0(added, true);
        profiler.filterThread0(removed, true);
        profiler.filterThread0(removed, false);
        profiler.execute0("start,wall=5ms,threads,filter");
        String stacks;
        do {
            Thread.sleep(100);
            stacks = profiler.execute0("collapsed");
        } while (!stacks.contains("[added tid=") || !stacks.contains("[main tid="));
        profiler.stop0();
        check(!stacks.contains("[removed tid="), stacks);
    }

    static void keep() {
        for (int i = 0; i < 4000; i++) kept.add(new byte[1000]);
    }

    static long keptSamples() throws IOException {
        long samples = 0;
        for (String line : profiler.execute0("collapsed").split("\n")) {
            if (line.contains(".keep;byte[]")) samples += Long.parseLong(line.substring(line.lastIndexOf(' ') + 1));
        }
        return samples;
    }

    static void eachDumpShowsWhatIsAliveThen() throws IOException {
        profiler.execute0("start,live,alloc=16k");
        for (int i = 0; i < 4; i++) keep();
        long first = keptSamples();
        check(first > 0 && keptSamples() == first, first);
        kept.clear();
        System.gc();
        check(keptSamples() == 0, "collected objects are shown");
        profiler.stop0();
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        startsAndResumes();
        throwsWhatTheJarDeclares();
        filtersThreads();
        if (System.getProperty("java.version").startsWith("1.")) {
            fails("start,live", IllegalStateException.class, "JDK 11");
        } else {
            eachDumpShowsWhatIsAliveThen();
        }
        for (int i = 0; i < 3; i++) {
            for (String event : new String[] {"lock", "nativemem"}) {
                profiler.start0(event, 0, true);
                profiler.stop0();
            }
        }
        System.out.println("checked");
    }
}
