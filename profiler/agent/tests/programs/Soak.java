import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Samples at 1 ms while classes, threads and libraries come and go. For the first half of the
 * time one profile runs; the second half is spent starting and stopping. It prints `KEY=NUMBER`s.
 */
public class Soak {
    static final boolean IS_JDK_8 = System.getProperty("java.version").startsWith("1.");
    static final String[] EVENTS = {
        "event=cpu", "event=wall,threads", "event=ctimer,cstack=fp", "event=itimer,cstack=vmx",
        "event=wall,cstack=fp", "event=cpu,cstack=no,threads", "lock=0", "nativemem=4k",
        IS_JDK_8 ? "event=cpu" : "alloc=1k,live",
    };
    static final List<Thread> WORKERS = new ArrayList<>();
    /** Workers share it for each round, so that a measurement can hold them all still. */
    static final ReadWriteLock WORK = new ReentrantReadWriteLock(true);
    static final Object CONTENDED = new Object();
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
                for (; !done || count == 0; Thread.sleep(1)) {
                    WORK.readLock().lock();
                    round.run(count++);
                    WORK.readLock().unlock();
                }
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
        keepDoing("threads", count -> Script.onThread("brief", () -> {
            synchronized (CONTENDED) { Script.spin(1); }
        }));
        keepDoing("locks", count -> {
            synchronized (CONTENDED) { Thread.sleep(1); }
        });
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

    /** Stops the workers, and lets the JIT catch up: each queued method holds a JNI reference. */
    static void holdStill() throws Exception {
        WORK.writeLock().lock();
        // A method of an unloaded class is listed without its name.
        while (!IS_JDK_8 && Holdings.diagnose("compilerQueue").matches("(?s).*(Payload|\\(method\\)).*")) {
            Thread.sleep(50);
        }
    }

    /** Writing a recording reads the symbols of each library in it, so that comes first. */
    static void measureRecording(String moment) throws Exception {
        holdStill();
        command("dump");
        // The first dump was sampled too, in the agent's own library.
        command("dump");
        Holdings.print(moment);
        WORK.writeLock().unlock();
    }

    static void measureAtRest(String moment) throws Exception {
        holdStill();
        Holdings.printAtRest(moment);
        WORK.writeLock().unlock();
    }

    /** Each engine, and measuring itself, set some things up once and keep them. */
    static void warmUp() throws Exception {
        for (String event : EVENTS) {
            command("start,interval=1ms," + event);
            command("stop");
        }
        measureAtRest("cold");
    }

    public static void main(String[] args) throws Exception {
        long half = Long.parseLong(args[0]) * 500;
        int cycles = Integer.parseInt(args[1]);
        warmUp();
        startWorkers();
        measureAtRest("before");

        command("start,event=cpu,interval=1ms,wall=1ms,file=long.jfr,chunktime=10s");
        Thread.sleep(half / 2);
        measureRecording("middle");
        Thread.sleep(half / 2);
        measureRecording("end");
        command("stop,collapsed,file=long.collapsed");
        command("metrics,file=long.metrics");

        long start = System.currentTimeMillis();
        for (int cycle = 0; cycle < cycles; cycle++) {
            // Writing a file reads the symbol tables, which is slow under emulation.
            boolean records = cycle % 100 == 0, draws = cycle % 100 == 25;
            command("start,interval=1ms," + (records ? "cpu,wall,file=cycle.jfr" : EVENTS[cycle % EVENTS.length]));
            Thread.sleep(Math.max(2, start + half * (cycle + 1) / cycles - System.currentTimeMillis()));
            command(draws ? "stop,file=cycle.html" : "stop");
        }
        measureAtRest("after");

        done = true;
        for (Thread worker : WORKERS) worker.join();
        System.out.println("unloaded=" + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
