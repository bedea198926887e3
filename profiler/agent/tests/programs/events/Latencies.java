import java.util.*;

/** Threads that sleep in traced methods, virtual ones where the JDK has them. */
public class Latencies {
    static void three(boolean fails) throws InterruptedException {
        Thread.sleep(30);
        if (fails) throw new InterruptedException();
    }

    static void one() throws InterruptedException { Thread.sleep(30); }

    static void work() {
        try {
            one();
            three(false);
            three(false);
            three(true);
        } catch (InterruptedException expected) {
        }
    }

    static Thread start(Runnable work) throws Exception {
        try {
            return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
        } catch (NoSuchMethodException old) {
            Thread thread = new Thread(work);
            thread.start();
            return thread;
        }
    }

    public static void main(String[] args) throws Exception {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 20; i++) threads.add(start(Latencies::work));
        for (Thread thread : threads) thread.join();
    }
}
