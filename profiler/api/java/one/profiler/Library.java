package one.profiler;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.List;

/** Finds and loads the native library. */
final class Library {
    private static final String NAME = "libasyncProfiler.so";
    // Spelled in two parts, as shading would rename them with the package.
    private static final String PROPERTIES = "one".concat(".profiler.");

    private Library() {}

    static void load(String path) {
        System.load(new File(path).getAbsolutePath());
    }

    static void load() {
        String named = System.getProperty(PROPERTIES + "libraryPath", "");
        if (!named.isEmpty()) {
            load(named);
            return;
        }
        String platform = Platform.ofThisJvm();
        StringBuilder misfits = new StringBuilder();
        List<Path> folders = folders(platform);
        try {
            if (loadResource("/" + platform + "/" + NAME, platform, misfits)) return;
            for (Path folder : folders) {
                Path file = folder.resolve(NAME);
                if (Files.isRegularFile(file) && loadIfFit(file, file, platform, misfits)) return;
            }
        } catch (IOException error) {
            throw (Error) new UnsatisfiedLinkError("Cannot load " + NAME + ": " + error).initCause(error);
        }
        throw new UnsatisfiedLinkError("There is no " + NAME + " for " + platform + " on the class path or in "
                + folders + "." + misfits + " Take it from the tarball whose name ends in " + platform
                + ".tar.gz, and put it beside the jar or name it with -D" + PROPERTIES + "libraryPath");
    }

    private static boolean loadResource(String name, String platform, StringBuilder misfits) throws IOException {
        try (InputStream resource = Library.class.getResourceAsStream(name)) {
            if (resource == null) return false;
            String chosen = System.getProperty(PROPERTIES + "extractPath", "");
            Path parent = Paths.get(chosen.isEmpty() ? System.getProperty("java.io.tmpdir") : chosen);
            // No other user can replace a file in this folder.
            Path folder = Files.createTempDirectory(parent, "tierone-profiler");
            Path copy = folder.resolve(NAME);
            try {
                Files.copy(resource, copy, StandardCopyOption.REPLACE_EXISTING);
                return loadIfFit(copy, name, platform, misfits);
            } finally {
                Files.deleteIfExists(copy);
                Files.delete(folder);
            }
        }
    }

    private static boolean loadIfFit(Path file, Object shown, String platform, StringBuilder misfits)
            throws IOException {
        String builtFor = Platform.ofLibrary(file);
        if (!builtFor.equals(platform)) {
            misfits.append(" ").append(shown).append(" is for ").append(builtFor).append(".");
            return false;
        }
        load(file.toString());
        return true;
    }

    private static List<Path> folders(String platform) {
        List<Path> folders = new ArrayList<>();
        Path own = folderOfJar();
        if (own != null) {
            folders.add(own.resolve(platform));
            folders.add(own);
        }
        for (String folder : System.getProperty("java.library.path", "").split(":")) {
            if (!folder.isEmpty()) folders.add(Paths.get(folder));
        }
        return folders;
    }

    /** Null for a jar that is not a file of its own, such as one inside another. */
    private static Path folderOfJar() {
        CodeSource source = Library.class.getProtectionDomain().getCodeSource();
        if (source == null || source.getLocation() == null) return null;
        try {
            return new File(source.getLocation().toURI()).toPath().toRealPath().getParent();
        } catch (URISyntaxException | IllegalArgumentException | IOException notAFile) {
            return null;
        }
    }
}
