package one.profiler;

/** Common events for {@link AsyncProfiler#start}. The command {@code list} gives all of them. */
public class Events {
    public static final String ALLOC = "alloc";
    public static final String CPU = "cpu";
    public static final String CTIMER = "ctimer";
    public static final String ITIMER = "itimer";
    public static final String LOCK = "lock";
    public static final String WALL = "wall";
}
