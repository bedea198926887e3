import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** `Meter SECONDS APPLICATION AGENT...` runs the application under every agent at once, and prints what each cost. */
public class Meter {
    static final int INTERVAL_MICROS = 10_000, EARLY_MILLIS = 2000, FIRST_SIGNAL = 50;
    /** The agents' own timers never fire. All else runs as it would for a user. */
    static final String START = "start,event=ctimer,interval=100000s,quiet,loglevel=error,jfr";

    static native void add(int signal);
    static native void tickEvery(int micros);
    static native long samples(int agent);
    static native long handlerNanos(int agent);
    static native long command(String library, String options);

    static final class Agent {
        final int index;
        final String library;
        final Set<String> threads;

        Agent(int index, String library) {
            this.index = index;
            this.library = library;
            Set<String> before = allThreads();
            print("start_ns", command(library, START + ",file=" + index + ".jfr,signal=" + (FIRST_SIGNAL + index)));
            threads = allThreads();
            threads.removeAll(before);
            add(FIRST_SIGNAL + index);
        }

        void print(String figure, long value) {
            System.out.println(index + "." + figure + " " + value);
        }

        void printHandler(String window) {
            print(window + "_samples", samples(index));
            print(window + "_handler_ns", handlerNanos(index));
        }

        void stop() throws IOException {
            long nanos = 0;
            for (String thread : threads) {
                nanos += Long.parseLong(Files.readString(Path.of("/proc/self/task", thread, "schedstat")).split(" ")[0]);
            }
            print("threads_ns", nanos);
            print("stop_ns", command(library, "stop,quiet"));
        }
    }

    static Set<String> allThreads() {
        return new HashSet<>(List.of(new File("/proc/self/task").list()));
    }

    public static void main(String[] args) throws Exception {
        System.load(System.getProperty("meter"));
        Agent[] agents = new Agent[args.length - 2];
        for (int index = 0; index < agents.length; index++) agents[index] = new Agent(index, args[index + 2]);
        Thread work = new Thread(() -> runForever(args[1]), "work");
        work.setDaemon(true);
        if (agents.length > 0) tickEvery(INTERVAL_MICROS / agents.length);
        work.start();
        Thread.sleep(EARLY_MILLIS);
        for (Agent agent : agents) agent.printHandler("early");
        Thread.sleep(Long.parseLong(args[0]) * 1000 - EARLY_MILLIS);
        tickEvery(0);
        for (Agent agent : agents) agent.printHandler("all");
        for (Agent agent : agents) agent.stop();
        Runtime.getRuntime().halt(0);
    }

    static void runForever(String name) {
        try {
            Runnable application = (Runnable) Class.forName(name).getConstructor().newInstance();
            while (true) application.run();
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }
}
