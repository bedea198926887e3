package one.profiler;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** Names a CPU and a C library as the tarballs do: {@code linux-x64}, {@code linux-riscv64-musl}. */
final class Platform {
    private static final int ELF_CLASS = 4;
    private static final int ELF_MACHINE = 18;

    private Platform() {}

    static String ofThisJvm() {
        String system = System.getProperty("os.name");
        if (!"Linux".equals(system)) {
            throw new UnsatisfiedLinkError("The profiler runs only on Linux, and this is " + system);
        }
        String cpu = System.getProperty("os.arch").replace("amd64", "x64").replace("aarch64", "arm64");
        try {
            String maps = read(Paths.get("/proc/self/maps"));
            return name(cpu, maps.contains("/ld-musl-") || maps.contains("/libc.musl-"));
        } catch (IOException noProc) {
            return name(cpu, Files.exists(Paths.get("/etc/alpine-release")));
        }
    }

    /** musl would load a library that was built for glibc, and the JVM might then crash. */
    static String ofLibrary(Path file) throws IOException {
        String bytes = read(file);
        if (!bytes.startsWith("\177ELF") || bytes.length() <= ELF_MACHINE || bytes.charAt(ELF_CLASS) != 2) {
            return "no 64-bit Linux";
        }
        return name(cpu(bytes.charAt(ELF_MACHINE)), !bytes.contains("\0libc.so.6\0"));
    }

    private static String cpu(int machine) {
        switch (machine) {
            case 62: return "x64";
            case 183: return "arm64";
            case 243: return "riscv64";
            default: return "unknown";
        }
    }

    private static String name(String cpu, boolean isMusl) {
        return "linux-" + cpu + (isMusl ? "-musl" : "");
    }

    private static String read(Path file) throws IOException {
        return new String(Files.readAllBytes(file), StandardCharsets.ISO_8859_1);
    }
}
