package one.profiler;

import java.lang.management.ManagementFactory;
import javax.management.InstanceAlreadyExistsException;
import javax.management.ObjectName;

/** {@code -javaagent:async-profiler.jar[=COMMAND]}: offers the profiler through JMX, and runs the command. */
public class Agent {
    public static void premain(String command) throws Exception {
        AsyncProfiler profiler = AsyncProfiler.getInstance();
        try {
            ObjectName name = new ObjectName(AsyncProfilerMXBean.OBJECT_NAME);
            ManagementFactory.getPlatformMBeanServer().registerMBean(profiler, name);
        } catch (InstanceAlreadyExistsException loadedBefore) {
            // An agent is loaded once for each command.
        }
        if (command != null && !command.isEmpty()) {
            profiler.execute(command);
        }
    }

    public static void agentmain(String command) throws Exception {
        premain(command);
    }
}
