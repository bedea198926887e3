import java.nio.file.Files;
import java.nio.file.Path;

/** Prints its memory, and ends. */
public class Idle {
    public static void main(String[] args) throws Exception {
        System.out.println(Files.readString(Path.of("/proc/self/status")));
    }
}
