import java.io.File;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Runs its arguments in order. Each is `STEP` or `STEP:ARGUMENT`. Spins count CPU time. */
public class Script {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;
    static byte[] held;

    static void spin(long millis) {
        long end = THREADS.getCurrentThreadCpuTime() + millis * 1_000_000;
        while (THREADS.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 50_000; i++) sink++;
        }
    }

    static void first(long millis) { spin(millis); }

    static void second(long millis) { spin(millis); }

    static void deep(int levels) {
        if (levels == 0) spin(200); else deep(levels - 1);
    }

    static void longNap(long millis) throws Exception { Thread.sleep(millis); }

    static void shortNap(long millis) throws Exception { Thread.sleep(millis); }

    static void onThread(String name, Runnable work) throws Exception {
        Thread thread = new Thread(work, name);
        thread.start();
        thread.join();
    }

    static int length(int[] array) { return array.length; }

    static int overflow(int depth) { return overflow(depth + 1) + 1; }

    /** HotSpot finds both of these by SIGSEGV. Says how many it caught. */
    static int fault(int rounds) {
        int caught = 0;
        int[] some = {};
        for (int round = 0; round < rounds; round++) {
            try {
                for (int i = 0; i <= 20_000; i++) sink += length(i < 20_000 ? some : null);
            } catch (NullPointerException expected) {
                caught++;
            }
            try {
                overflow(0);
            } catch (StackOverflowError expected) {
                caught++;
            }
        }
        return caught;
    }

    static void step(String name, String argument) throws Exception {
        int number = argument.matches("\\d+") ? Integer.parseInt(argument) : 0;
        switch (name) {
            case "agent": System.out.println("result=" + Natives.command(argument)); break;
            case "first": first(number); break;
            case "second": second(number); break;
            case "deep": deep(number); break;
            case "longNap": longNap(number); break;
            case "shortNap": shortNap(number); break;
            case "thread": onThread(argument, () -> first(200)); break;
            case "briefThreads": for (int i = 0; i < number; i++) onThread("brief", () -> second(8)); break;
            case "hostile": Natives.spinOnHostileThread(number * 1000, 1); break;
            case "plugin": Natives.spinInPlugin(System.getProperty("plugin"), number * 1000); break;
            case "readZeroes": Natives.readZeroes(number); break;
            case "touch": sink += new byte[number << 20].length; break;
            case "hold": held = new byte[number << 20]; break;
            case "fault": System.out.println("caught=" + fault(number)); break;
            case "denyPerfEvents": Natives.denyPerfEvents(); break;
            case "collect": System.gc(); break;
            case "kill": Natives.kill(); break;
            case "crash": Natives.crash(); break;
            case "exit": System.exit(number); break;
            case "mkdir": new File(argument).mkdir(); break;
            case "remove": Files.delete(Paths.get(argument)); break;
            case "awaitFile": while (new File(argument).length() == 0) first(10); break;
            default: throw new IllegalArgumentException(name);
        }
    }

    public static void main(String[] steps) throws Exception {
        for (String step : steps) {
            String[] parts = (step.contains(":") ? step : step + ":").split(":", 2);
            step(parts[0], parts[1]);
        }
    }
}
