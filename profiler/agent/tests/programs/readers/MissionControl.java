import java.io.File;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IMemberAccessor;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Lists each event of a recording that has a stack, with its innermost method, as Mission Control reads it. */
public class MissionControl {
    public static void main(String[] args) throws Exception {
        for (IItemIterable events : JfrLoaderToolkit.loadEvents(new File(args[0]))) {
            IMemberAccessor<IMCStackTrace, IItem> stacks = JfrAttributes.EVENT_STACKTRACE.getAccessor(events.getType());
            for (IItem event : events) {
                IMCStackTrace stack = stacks == null ? null : stacks.getMember(event);
                if (stack == null || stack.getFrames().isEmpty()) continue;
                System.out.println(events.getType().getIdentifier() + ";" + stack.getFrames().get(0).getMethod().getMethodName() + " 1");
            }
        }
    }
}
