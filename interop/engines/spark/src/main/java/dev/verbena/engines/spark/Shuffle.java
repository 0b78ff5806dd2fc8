package dev.verbena.engines.spark;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.summingLong;

import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** Groups random values by key, and compares a checksum of each group with one that is computed without Spark. */
final class Shuffle {
    static final int PARTITIONS = 8;

    private static final int VALUE_BYTES = 4096;
    private static final int KEYS = 1000;

    private final int values;
    private final Map<Integer, Long> expected;

    Shuffle(int mebibytes) {
        values = (mebibytes << 20) / VALUE_BYTES;
        expected = IntStream.range(0, values)
                .boxed()
                .collect(groupingBy(index -> index % KEYS, summingLong(index -> checksum(valueOf(index)))));
    }

    /** Each call makes a new shuffle. */
    JavaPairRDD<Integer, Iterable<byte[]>> groups(JavaSparkContext spark) {
        int each = values / PARTITIONS;
        return spark.parallelize(IntStream.range(0, PARTITIONS).boxed().toList(), PARTITIONS)
                .flatMapToPair(part -> IntStream.range(part * each, (part + 1) * each)
                        .mapToObj(index -> new Tuple2<>(index % KEYS, valueOf(index)))
                        .iterator())
                .groupByKey(PARTITIONS);
    }

    void check(JavaPairRDD<Integer, Iterable<byte[]>> groups) {
        var sums = groups.mapValues(group -> {
                    long sum = 0;
                    for (byte[] value : group) {
                        sum += checksum(value);
                    }
                    return sum;
                })
                .collect();
        if (sums.size() != KEYS || !sums.stream().allMatch(sum -> sum._2().equals(expected.get(sum._1())))) {
            throw new IllegalStateException("the shuffle's result is wrong");
        }
    }

    private static byte[] valueOf(int index) {
        byte[] value = new byte[VALUE_BYTES];
        new SplittableRandom(index).nextBytes(value);
        return value;
    }

    private static long checksum(byte[] value) {
        CRC32 crc = new CRC32();
        crc.update(value);
        return crc.getValue();
    }
}
