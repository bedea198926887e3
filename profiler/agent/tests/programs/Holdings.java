import java.io.File;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.management.ObjectName;

/**
 * Counts what the agent can hold on to: in itself, in the JVM and in the kernel. The process's
 * resident memory would not do, as the JIT and `malloc` move it by many megabytes on their own.
 */
final class Holdings {
    /** JVMTI's results, its state for each thread and local references are in this category. */
    static final String JVM_INTERNAL = "Internal \\(reserved.*\\s+\\(malloc=";

    /** What `jcmd` would print. */
    static String diagnose(String command) throws Exception {
        return (String) ManagementFactory.getPlatformMBeanServer().invoke(
                new ObjectName("com.sun.management:type=DiagnosticCommand"), command,
                new Object[] {new String[0]}, new String[] {String[].class.getName()});
    }

    /** The sum of the numbers that the pattern's group finds. There must be one. */
    static long sum(String text, String pattern) {
        Matcher matcher = Pattern.compile(pattern).matcher(text);
        if (!matcher.find()) throw new AssertionError("no " + pattern + " in " + text);
        long sum = 0;
        do sum += Long.parseLong(matcher.group(1)); while (matcher.find());
        return sum;
    }

    /** An emulator splits mappings that the kernel would join, so adjacent ones count as one. */
    static long dataMappings() throws Exception {
        long count = 0;
        String lastEnd = "";
        for (String line : Files.readAllLines(Paths.get("/proc/self/maps"))) {
            int dash = line.indexOf('-'), space = line.indexOf(' ');
            if (!line.startsWith("rw-", space + 1)) continue;
            if (!line.substring(0, dash).equals(lastEnd)) count++;
            lastEnd = line.substring(dash + 1, space);
        }
        return count;
    }

    static Map<String, Long> read() throws Exception {
        Map<String, Long> held = new TreeMap<>();
        Soak.command("metrics,file=now.metrics");
        String metrics = new String(Files.readAllBytes(Paths.get("now.metrics")));
        held.put("heap_kib", sum(metrics, "mem_heap_kb (\\d+)"));
        held.put("mapped_kib", sum(metrics, "mem_mapped_kb (\\d+)"));
        held.put("stacks_kib", sum(metrics, "mem_calltracestorage_kb (\\d+)"));
        held.put("references", sum(diagnose("threadPrint"), "(?:JNI global|weak) ref\\w+: (\\d+)"));
        String tracked = diagnose("vmNativeMemory");
        held.put("jvm_kib", sum(tracked, JVM_INTERNAL + "(\\d+)KB"));
        held.put("jvm_blocks", sum(tracked, JVM_INTERNAL + "[^#]*#(\\d+)"));
        held.put("mappings", dataMappings());
        held.put("files", (long) new File("/proc/self/fd").list().length);
        File timers = new File("/proc/self/timers");
        held.put("timers", timers.exists() ? Files.readAllLines(timers.toPath()).size() / 4L : 0);
        held.put("threads_started", ManagementFactory.getThreadMXBean().getTotalStartedThreadCount());
        return held;
    }

    /** The least of a few readings, as the JVM's own threads hold some of each at times. */
    static void print(String moment) throws Exception {
        Map<String, Long> least = read();
        for (int i = 0; i < 2; i++) {
            Thread.sleep(10);
            read().forEach((name, value) -> least.merge(name, value, Math::min));
        }
        least.forEach((name, value) -> System.out.println(moment + "_" + name + "=" + value));
    }

    /** The agent keeps its last profile, so that is first replaced by an empty one. */
    static void printAtRest(String moment) throws Exception {
        Soak.command("start,event=itimer,interval=1000s");
        Soak.command("stop");
        print(moment);
    }
}
