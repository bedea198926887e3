/** Repeats the same work under every engine, and prints what is held before and after. */
public class Rounds {
    static volatile Object sink;

    /** A thread starts, waits for a monitor, allocates, computes and ends. */
    static void work() throws Exception {
        Thread thread = new Thread(() -> {
            synchronized (Rounds.class) { sink = new byte[1 << 20]; }
            Script.spin(2);
        });
        synchronized (Rounds.class) {
            thread.start();
            while (thread.getState() != Thread.State.BLOCKED) Thread.sleep(1);
        }
        thread.join();
    }

    static void profile(String start, String stop) throws Exception {
        Soak.command("start,interval=1ms," + start);
        work();
        Soak.command("stop" + stop);
    }

    static void round() throws Exception {
        for (String event : Soak.EVENTS) profile(event, "");
        // Without native frames, writing reads no symbol tables, which is slow.
        profile("event=ctimer,lock=0,cstack=no,file=round.jfr", "");
        profile("lock=0,threads,cstack=no", ",file=round.html");
    }

    public static void main(String[] args) throws Exception {
        // Each engine, and measuring itself, set some things up once and keep them.
        round();
                Holdings.printAtRest("cold");
        // Measuring loads classes, and a thread keeps the handles for the longest list of them.
        round();

        Holdings.printAtRest("before");
        for (int i = Integer.parseInt(args[0]); i > 0; i--) round();
        Holdings.printAtRest("after");
    }
}
