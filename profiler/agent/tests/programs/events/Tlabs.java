/** Allocates 96 MiB in three(), 32 MiB in one() and 10 MiB in large(), in no order that a TLAB's size could follow. */
public class Tlabs {
    static volatile Object sink;

    // An array's header takes 16 bytes.
    static Object three() { return new byte[64 - 16]; }

    static Object one() { return new long[(64 - 16) / 8]; }

    static Object large() { return new String[((1 << 20) - 16) / 4]; }

    public static void main(String[] args) {
        java.util.Random random = new java.util.Random(1);
        for (int i = 0; i < 2 << 20; i++) sink = random.nextInt(4) == 0 ? one() : three();
        for (int i = 0; i < 10; i++) sink = large();
    }
}
