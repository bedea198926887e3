/** A virtual thread sleeps deep in its stack, and then allocates through several collections. It needs JDK 21. */
public class Unmounts implements Runnable {
    static volatile Object sink;

    static void work() throws InterruptedException {
        Thread.sleep(1);
        for (int i = 0; i < 40_000; i++) sink = new byte[1000];
    }

    static void layer(int depth) throws InterruptedException { if (depth == 0) work(); else layer(depth - 1); }

    public void run() {
        try {
            for (int i = 0; i < 6; i++) layer(200);
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    public static void main(String[] args) throws Exception {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        Thread thread = (Thread) Class.forName("java.lang.Thread$Builder").getMethod("unstarted", Runnable.class).invoke(builder, new Unmounts());
        thread.setName("größe-\u540d");
        thread.start();
        thread.join();
    }
}
