import java.io.File;
import java.nio.file.Files;

/** Loads a copy of the library of {@link Mallocs}, and deletes that before the first call. */
public class Unpacked {
    public static void main(String[] args) throws Exception {
        File copy = new File("libcopy.so").getAbsoluteFile();
        Files.copy(new File(args[0]).toPath(), copy.toPath());
        System.load(copy.getPath());
        Files.delete(copy.toPath());
        Mallocs.round();
    }
}
