import java.nio.file.Paths;
import jdk.jfr.consumer.*;

/** Prints each span of a recording, and each sample's ids and methods, by the JDK's own parser. */
public class Marks {
    public static void main(String[] args) throws Exception {
        RecordedEvent context = null;
        for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(args[0]))) {
            String kind = event.getEventType().getName();
            if (kind.equals("profiler.Span")) {
                String tag = event.getString("tag");
                if (tag != null && tag.length() > 99) tag = tag.length() + "-letters";
                System.out.println("span " + tag + " " + event.getDuration().toNanos() + " " + event.getThread().getJavaName());
            } else if (kind.equals("jdk.ExecutionSample")) {
                StringBuilder line = new StringBuilder("sample ");
                if (context != null) {
                    boolean fits = context.getStartTime().equals(event.getStartTime())
                            && context.getThread().getId() == event.getThread("sampledThread").getId();
                    if (!fits) throw new AssertionError(context + " is not of " + event);
                    line.append(context.getString("traceId")).append('-').append(context.getString("spanId"));
                }
                for (RecordedFrame frame : event.getStackTrace().getFrames()) {
                    line.append(';').append(frame.getMethod().getType().getName()).append('.').append(frame.getMethod().getName());
                }
                System.out.println(line.append(';'));
            }
            context = kind.equals("profiler.TraceContext") ? event : null;
        }
    }
}
