/** Allocates 192 MiB in three() and 64 MiB in one(). With "keep", a quarter as much, which stays. */
public class Allocs {
    static final Object[] kept = new Object[1 << 20];
    static volatile Object sink;
    static int count;

    // An array's header takes 16 bytes.
    static Object three() {
        return new byte[96 - 16];
    }

    static Object one() {
        return new long[(64 - 16) / 8];
    }

    static Object garbage() {
        return new int[(1024 - 16) / 4];
    }

    public static void main(String[] args) {
        // A thread that was running takes on the profiler's interval only after its first sample.
        for (int i = 0; i < 8 * 1024; i++) sink = garbage();
        boolean keep = args.length > 0;
        for (int i = keep ? 256 * 1024 : 1024 * 1024; i > 0; i--) {
            if (!keep) count = 0;
            kept[count++] = three();
            kept[count++] = three();
            kept[count++] = one();
        }
        sink = null;
        if (keep) System.gc();
    }
}
