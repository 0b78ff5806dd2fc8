package dev.verbena.engines.sockets;

import java.time.Duration;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;

/** Counts a client's operations on any thread, reports their rates, and ends the JVM. */
public final class Meter {
    static final int FIRST_SECONDS = 2;

    private final LongAdder operations = new LongAdder();

    public void count(int done) {
        operations.add(done);
    }

    /** Starts the clock. Call it once connected. */
    public void start() {
        long start = System.nanoTime();
        Thread.ofPlatform().name("meter").start(() -> {
            try {
                measure(start);
            } catch (InterruptedException | RuntimeException e) {
                fail(e);
            }
        });
    }

    private void measure(long start) throws InterruptedException {
        Thread.sleep(Duration.ofSeconds(FIRST_SECONDS));
        double first = rate(0, start);
        Thread.sleep(Duration.ofSeconds(Arguments.WARM_UP_SECONDS - FIRST_SECONDS));
        long before = operations.sum();
        long warm = System.nanoTime();
        Thread.sleep(Duration.ofSeconds(Arguments.SECONDS));
        Report.print(Map.of("first", first, "steady", rate(before, warm)));
        // The traffic never stops, so an orderly end would only race with it.
        Runtime.getRuntime().halt(0);
    }

    private double rate(long before, long sinceNanos) {
        return (operations.sum() - before) * 1e9 / (System.nanoTime() - sinceNanos);
    }

    /** Ends the JVM, so that no figure is reported for traffic that has partly stopped. */
    public static void fail(Throwable cause) {
        cause.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
