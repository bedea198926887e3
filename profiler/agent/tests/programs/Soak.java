import java.io.File;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Samples at 1 ms while classes, threads and libraries come and go. For the first half of the
 * time one profile runs; the second half is spent starting and stopping. It prints `KEY=NUMBER`s.
 */
public class Soak {
    static final String[] EVENTS = {
        "event=cpu", "event=wall,threads", "event=ctimer,cstack=fp", "event=itimer,cstack=vmx",
        "event=wall,cstack=fp", "event=cpu,cstack=no,threads",
    };
    static final List<Thread> WORKERS = new ArrayList<>();
    static volatile boolean done;

    interface Round { void run(long count) throws Exception; }

    public static class Payload implements Runnable {
        static volatile long sink;

        static long descend(int n) { return n < 2 ? n : descend(n - 1) + descend(n - 2); }

        public void run() { sink += descend(22); }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] code) { return defineClass("Soak$Payload", code, 0, code.length); }
    }

    static void keepDoing(String name, Round round) {
        Thread worker = new Thread(() -> {
            long count = 0;
            try {
                for (; !done || count == 0; Thread.sleep(1)) round.run(count++);
            } catch (Throwable error) {
                error.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
            System.out.println(name + "=" + count);
        }, name);
        WORKERS.add(worker);
        worker.start();
    }

    static void startWorkers() throws Exception {
        byte[] code = Files.readAllBytes(Paths.get(System.getProperty("java.class.path"), "Soak$Payload.class"));
        keepDoing("classes", count -> {
            ((Runnable) new Loader().define(code).getConstructor().newInstance()).run();
            if (count % 50 == 10) System.gc();
        });
        keepDoing("threads", count -> Script.onThread("brief", () -> Script.spin(1)));
        keepDoing("libraries", count -> Natives.spinInPlugin(System.getProperty("plugin"), 2000));
        keepDoing("pthreads", count -> Natives.spinOnHostileThread(count % 4 == 0 ? 100_000 : 3000, count / 4));
        keepDoing("faults", count -> {
            if (Script.fault(1) != 2) throw new AssertionError("the JVM missed a fault of its own");
        });
    }

    static void command(String options) {
        if (Natives.command(options + ",quiet,loglevel=warn") == 0) return;
        System.err.println("failed: " + options);
        Runtime.getRuntime().halt(1);
    }

    /** The least of a few readings, as the workers hold some of each at any moment. */
    static void measure(String moment) throws Exception {
        long rss = Long.MAX_VALUE, reserved = rss, files = rss, mappings = rss, timers = rss;
        for (int i = 0; i < 5; i++, Thread.sleep(20)) {
            // The process's own RSS would include an emulator's, and an emulator splits the
            // mappings of generated code. So this counts the program's data mappings. Like
            // the kernel, but unlike an emulator, it takes adjacent ones for one.
            long kib = 0, bytes = 0, count = 0, lastEnd = 0;
            for (String line : Files.readAllLines(Paths.get("/proc/self/maps"))) {
                String[] fields = line.split(" +"), range = fields[0].split("-");
                if (!fields[1].startsWith("rw-")) continue;
                long start = Long.parseLong(range[0], 16), end = Long.parseLong(range[1], 16);
                kib += Natives.residentKib(start, end);
                bytes += end - start;
                if (start != lastEnd) count++;
                lastEnd = end;
            }
            rss = Math.min(rss, kib);
            reserved = Math.min(reserved, bytes / 1024);
            mappings = Math.min(mappings, count);
            files = Math.min(files, new File("/proc/self/fd").list().length);
            File timerList = new File("/proc/self/timers");
            timers = timerList.exists() ? Math.min(timers, Files.readAllLines(timerList.toPath()).size() / 4) : 0;
        }
        System.out.printf("%1$s_kib=%2$d%n%1$s_files=%3$d%n%1$s_mappings=%4$d%n%1$s_timers=%5$d%n",
                moment, rss, files, mappings, timers);
        System.out.println(moment + "_reserved_kib=" + reserved);
    }

    public static void main(String[] args) throws Exception {
        long half = Long.parseLong(args[0]) * 500;
        int cycles = Integer.parseInt(args[1]);
        startWorkers();

        command("start,event=cpu,interval=1ms,wall=1ms,file=long.jfr,chunktime=10s");
        Thread.sleep(half / 2);
        measure("long_middle");
        command("metrics,file=middle.metrics");
        Thread.sleep(half / 2);
        measure("long_end");
        command("stop,collapsed,file=long.collapsed");
        command("metrics,file=long.metrics");

        long start = System.currentTimeMillis();
        for (int cycle = 0; cycle < cycles; cycle++) {
            if (cycle == cycles / 2) measure("cycles_middle");
            // Writing a file reads the symbol tables, which is slow under emulation.
            boolean records = cycle % 100 == 0, draws = cycle % 100 == 25;
            command("start,interval=1ms," + (records ? "cpu,wall,file=cycle.jfr" : EVENTS[cycle % EVENTS.length]));
            Thread.sleep(Math.max(2, start + half * (cycle + 1) / cycles - System.currentTimeMillis()));
            command(draws ? "stop,file=cycle.html" : "stop");
        }
        measure("cycles_end");

        done = true;
        for (Thread worker : WORKERS) worker.join();
        System.out.println("unloaded=" + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
