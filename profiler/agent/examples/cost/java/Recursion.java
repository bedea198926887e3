import java.util.HashMap;
import java.util.zip.Deflater;

/** One thread that recurses, fills a map, copies and compresses. Its few frames repeat. */
public class Recursion implements Runnable {
    static final byte[] FROM = new byte[4096], TO = new byte[4096];
    static volatile long sink;

    final Deflater deflater = new Deflater();

    static long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

    public void run() {
        sink += fibonacci(22);
        HashMap<String, Integer> map = new HashMap<>();
        for (int i = 0; i < 2000; i++) map.put(Integer.toString(i % 97), i);
        for (int i = 0; i < 500; i++) System.arraycopy(FROM, 0, TO, 0, 1000 + i);
        deflater.reset();
        deflater.setInput(FROM);
        deflater.finish();
        sink += deflater.deflate(TO) + map.size();
    }
}
