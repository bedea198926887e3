import java.io.File;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.stream.*;

/** Links, and so verifies, every class of the given jars and modules. Then javac and H2 do some work. */
public class Links {
    static int linked;

    static void link(Path root, ClassLoader loader) throws Exception {
        for (Path file : Files.walk(root).collect(Collectors.toList())) {
            String name = root.relativize(file).toString();
            if (!name.endsWith(".class") || name.contains("-")) continue;
            try {
                Class.forName(name.replaceAll(".class$", "").replace('/', '.'), false, loader).getDeclaredMethods();
                linked++;
            } catch (NoClassDefFoundError | UnsupportedClassVersionError optionalOrTooNew) {
            }
        }
    }

    static void query(ClassLoader loader) throws Exception {
        java.sql.Driver driver = (java.sql.Driver) loader.loadClass("org.h2.Driver").getConstructor().newInstance();
        java.sql.ResultSet rows = driver.connect("jdbc:h2:mem:", new Properties()).createStatement()
                .executeQuery("select sum(x * x) from system_range(1, 1000)");
        Calls.check(rows.next() && rows.getLong(1) == 333_833_500, "H2 gave another sum");
    }

    public static void main(String[] args) throws Exception {
        for (String source : args) {
            if (source.endsWith(".jar")) {
                ClassLoader loader = new URLClassLoader(new URL[] {new File(source).toURI().toURL()});
                link(FileSystems.newFileSystem(Paths.get(source), (ClassLoader) null).getPath("/"), loader);
                if (loader.getResource("org/h2/Driver.class") != null) query(loader);
            } else {
                link(FileSystems.getFileSystem(URI.create("jrt:/")).getPath("modules", source), ClassLoader.getSystemClassLoader());
            }
        }
        Files.write(Paths.get("Small.java"), "class Small { Runnable r = () -> System.out.println(1); }".getBytes());
        Calls.check(javax.tools.ToolProvider.getSystemJavaCompiler().run(null, null, null, "Small.java") == 0, "javac failed");
        System.out.println("linked " + linked);
    }
}
