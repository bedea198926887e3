import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.JavaCompiler;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/** Has javac compile Apache Commons Lang from its jar of sources. */
public class Library implements Runnable {
    final JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
    final List<String> options = List.of("-proc:none", "-classpath", "", "-d", Files.createDirectory(Path.of("classes")).toString());
    final List<Path> sources;

    public Library() throws IOException {
        Path jar = Path.of(System.getProperty("jars"), "commons-lang3-sources.jar");
        try (Stream<Path> files = Files.walk(FileSystems.newFileSystem(jar).getPath("/org"))) {
            sources = files.filter(file -> file.toString().endsWith(".java")).toList();
        }
    }

    public void run() {
        StandardJavaFileManager files = javac.getStandardFileManager(null, null, null);
        if (!javac.getTask(null, files, warning -> {}, options, null, files.getJavaFileObjectsFromPaths(sources)).call()) {
            throw new AssertionError("the library did not compile");
        }
    }
}
