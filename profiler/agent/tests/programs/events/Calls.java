import java.io.*;

/** Calls each method of Shapes and Late a known number of times, and checks what comes back. */
public class Calls {
    static void check(boolean holds, Object evidence) {
        if (!holds) throw new AssertionError(evidence);
    }

    interface Named {
        default String größe() { return "large"; }
    }

    static class Base {
        Base(Object value) { if (value == null) throw new IllegalStateException(); }
    }

    static class Shapes extends Base implements Named {
        /** Ends in super(...) for 0, and in its own body for 1. */
        Shapes(int kind) {
            super(kind == 0 ? null : new StringBuilder(kind > 1 ? "a" : "b"));
            if (kind == 1) throw new IllegalStateException();
        }

        static int dense(int key) {
            switch (key) { case 0: return 10; case 1: return 11; case 2: return 12; default: return -1; }
        }

        static long sparse(int key) {
            if (key < 0) return 0;
            switch (key) { case 1: return 1L << 40; case 1000: return 2; default: return 3; }
        }

        static double loopsAtOnce(double value, long[][] rounds) {
            while (rounds[0][0]-- > 0) value *= 2;
            return value;
        }

        static synchronized int recovers(Object lock) {
            try {
                synchronized (lock) { return fails(); }
            } catch (IllegalStateException expected) {
                return expected.getStackTrace()[0].getLineNumber();
            } finally {
                lock.hashCode();
            }
        }

        static int fails() { throw new IllegalStateException(); }

        static int line() { return new Throwable().getStackTrace()[0].getLineNumber(); }

        static void overloaded(int number) {}

        static void overloaded(String text) {}
    }

    public static class Late {
        public static void run() {}
    }

    /** Like OSGi's loaders, it takes only java.* from its parent. It does not name what it defines. */
    static class Isolated extends ClassLoader {
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("java.")) throw new ClassNotFoundException(name);
            return super.loadClass(name, resolve);
        }

        static Class<?> define(byte[] bytes) { return new Isolated().defineClass(null, bytes, 0, bytes.length); }

        static void run(byte[] bytes) throws Exception { define(bytes).getMethod("run").invoke(null); }
    }

    /** A class of Java 1.4 with `public static void run()`, which has 300 locals. */
    static byte[] assemble(String name, int nops, int[] before, int... after) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        int length = before.length + nops + after.length;
        for (int word : new int[] {0xcafe, 0xbabe, 0, 48, 8}) out.writeShort(word);
        for (String text : new String[] {name, "java/lang/Object", "run", "()V", "Code"}) {
            out.write(1);
            out.writeUTF(text);
        }
        out.write(new byte[] {7, 0, 1, 7, 0, 2});
        for (int word : new int[] {0x21, 6, 7, 0, 0, 1, 9, 3, 4, 1, 5}) out.writeShort(word);
        for (int word : new int[] {length + 12, 1 << 16 | 300, length}) out.writeInt(word);
        for (int code : before) out.write(code);
        out.write(new byte[nops]);
        for (int code : after) out.write(code);
        out.write(new byte[6]);
        return bytes.toByteArray();
    }

    static void unusual() throws Exception {
        int jsr = 168, ret = 169, astore0 = 75, goTo = 167, gotoW = 200, exit = 177;
        Isolated.run(assemble("Old", 0, new int[] {jsr, 0, 4, exit, astore0, ret, 0}));
        Isolated.run(assemble("Long", 40_000, new int[] {gotoW, 0, 0, 40_006 >> 8, 40_006 & 255, exit}, exit));
        Isolated.run(assemble("Huge", 65_533, new int[0], exit));
        Isolated.run(assemble("Far", 32_763, new int[] {goTo, 127, 255, exit}, exit));
    }

    static void round() {
        for (int kind = 0; kind < 3; kind++) {
            try {
                check(new Shapes(kind).größe().equals("large") && kind == 2, kind);
            } catch (IllegalStateException expected) {
                check(kind < 2, kind);
            }
        }
        check(Shapes.dense(0) + Shapes.dense(2) + Shapes.dense(9) == 21, "dense");
        check(Shapes.sparse(1) + Shapes.sparse(1000) + Shapes.sparse(5) == (1L << 40) + 5, "sparse");
        check(Shapes.loopsAtOnce(1, new long[][] {{3}}) == 8, "loop");
        check(Shapes.recovers("") == Shapes.line() - 2, "lines");
        Shapes.overloaded(1);
        Shapes.overloaded("");
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("unusual")) {
            unusual();
            return;
        }
        for (int left = Integer.parseInt(args[0]); left > 0; left--) round();
        try (InputStream in = Calls.class.getResourceAsStream("Calls$Late.class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            Isolated.run(bytes);
        }
    }
}
