/** Allocates 100 arrays of 96 bytes, and nothing before them. */
public class Early {
    static volatile Object sink;

    public static void main(String[] args) {
        for (int i = 0; i < 100; i++) sink = new long[10];
    }
}
