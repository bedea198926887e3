package bench;

import org.openjdk.jmh.annotations.*;
import org.openjdk.jmh.infra.IterationParams;
import org.openjdk.jmh.runner.IterationType;

/** Runs one method while JMH warms up, and another while it measures. */
@State(Scope.Thread)
public class Work {
    private boolean warming;

    @Setup(Level.Iteration)
    public void begin(IterationParams iteration) {
        warming = iteration.getType() == IterationType.WARMUP;
    }

    @Benchmark
    public Object run() {
        return warming ? warmUp() : measured();
    }

    @CompilerControl(CompilerControl.Mode.DONT_INLINE)
    private long[] warmUp() {
        return new long[10_000];
    }

    @CompilerControl(CompilerControl.Mode.DONT_INLINE)
    private long[] measured() {
        long[] numbers = new long[10_000];
        for (int i = 1; i < numbers.length; i++) numbers[i] = numbers[i - 1] * 31 + i;
        return numbers;
    }
}
