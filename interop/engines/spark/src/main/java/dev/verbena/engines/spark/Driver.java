package dev.verbena.engines.spark;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.verbena.engines.sockets.Arguments;
import dev.verbena.engines.sockets.Report;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.LongAdder;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import scala.Tuple2;

/**
 * Runs shuffles on two executors. {@code time MIB} measures them. {@code check MIB FOLDER} checks some, and then another during which the caller
 * kills an executor. Spark's settings come from the system properties.
 */
final class Driver extends SparkListener {
    private static final int EXECUTORS = 2;
    private static final int PAUSE_MILLIS = 20;

    private final JavaSparkContext spark;
    private final int mebibytes;
    private final Shuffle shuffle;
    private final LongAdder fetchedBytes = new LongAdder();
    private final LongAdder lostExecutors = new LongAdder();

    private Driver(JavaSparkContext spark, int mebibytes) {
        this.spark = spark;
        this.mebibytes = mebibytes;
        shuffle = new Shuffle(mebibytes);
    }

    static void main(String[] args) throws InterruptedException, TimeoutException {
        try (JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("shuffle"))) {
            Driver driver = new Driver(spark, Integer.parseInt(args[1]));
            spark.sc().addSparkListener(driver);
            // The driver counts as one.
            while (spark.sc().statusTracker().getExecutorInfos().length <= EXECUTORS) {
                Thread.sleep(PAUSE_MILLIS);
            }
            if (args[0].equals("time")) {
                driver.time();
            } else {
                driver.fetchHalf();
                driver.loseExecutor(args[2]);
            }
        }
    }

    private void time() throws TimeoutException {
        double first = rate(0);
        rate(Arguments.WARM_UP_SECONDS);
        report(Map.of("first", first, "steady", rate(Arguments.SECONDS)));
    }

    /** Shuffles until half of one shuffle's bytes have gone between the executors. One of them may start late, and get few tasks. */
    private void fetchHalf() throws TimeoutException {
        while (fetchedBytes.sum() < (mebibytes << 20) / 2) {
            shuffle.check(shuffle.groups(spark));
            spark.sc().listenerBus().waitUntilEmpty();
        }
        report(Map.of());
    }

    /** Runs one shuffle, and more until that time has passed. Returns MiB a second. */
    private double rate(int seconds) {
        long start = System.nanoTime();
        int shuffles = 0;
        do {
            shuffle.check(shuffle.groups(spark));
            shuffles++;
        } while (NANOSECONDS.toSeconds(System.nanoTime() - start) < seconds);
        return shuffles * 1e9 * mebibytes / (System.nanoTime() - start);
    }

    /** Reports the sum of the executors' counters, and what Spark says that they fetched from each other. */
    private void report(Map<String, Number> figures) throws TimeoutException {
        Map<String, Map<String, Long>> byExecutor = new HashMap<>();
        while (byExecutor.size() < EXECUTORS) {
            spark.parallelize(Collections.nCopies(Shuffle.PARTITIONS, 0), Shuffle.PARTITIONS)
                    .map(_ -> new Tuple2<>(SparkEnv.get().executorId(), Report.counters()))
                    .collect()
                    .forEach(counters -> byExecutor.put(counters._1(), counters._2()));
        }
        spark.sc().listenerBus().waitUntilEmpty();
        Map<String, Number> all = new HashMap<>(figures);
        all.put("fetched_bytes", fetchedBytes.sum());
        byExecutor
                .values()
                .forEach(counters -> counters.forEach(
                        (name, value) -> all.merge(name, value, (one, other) -> one.longValue() + other.longValue())));
        Report.print(all);
    }

    /** The tasks that read the shuffle create the file "reducing" in the folder, and wait there for the file "killed". */
    private void loseExecutor(String folder) throws TimeoutException {
        shuffle.check(shuffle.groups(spark).mapPartitionsToPair(groups -> {
            Files.writeString(Path.of(folder, "reducing"), "");
            while (!Files.exists(Path.of(folder, "killed"))) {
                Thread.sleep(PAUSE_MILLIS);
            }
            return groups;
        }));
        spark.sc().listenerBus().waitUntilEmpty();
        IO.println("the result is right, with " + lostExecutors.sum() + " executor lost");
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd task) {
        if (task.taskMetrics() != null) {
            fetchedBytes.add(task.taskMetrics().shuffleReadMetrics().remoteBytesRead());
        }
    }

    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved executor) {
        lostExecutors.increment();
    }
}
