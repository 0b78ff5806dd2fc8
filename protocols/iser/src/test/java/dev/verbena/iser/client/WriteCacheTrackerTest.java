package dev.verbena.iser.client;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class WriteCacheTrackerTest {
    private final WriteCacheTracker cache = new WriteCacheTracker();
    private final Random random = new Random(1);

    private WriteCacheTracker.@Nullable Loss flush() {
        ScsiCommand flush = ScsiCommand.withoutData(ScsiCommand.Kind.FLUSH, 0, ByteBuffer.allocate(10));
        cache.onFlushSent(flush);
        return cache.onFlushed(flush);
    }

    private void writeInAnyOrder(int count, long stride, long length) {
        List<Long> starts = new ArrayList<>(
                LongStream.range(0, count).map(index -> index * stride).boxed().toList());
        Collections.shuffle(starts, random);
        starts.forEach(start -> cache.onWritten(start, start + length));
    }

    @Test
    void scatteredWritesNeedOnlyThemselvesWrittenAgain() {
        writeInAnyOrder(100_000, 65_536, 4096);
        cache.onDoubt();
        assertThat(flush()).isNotNull();
        writeInAnyOrder(100_000, 65_536, 4096);
        assertThat(flush()).isNull();
    }

    @Test
    void aLongRangeCanBeWrittenAgainInAnyOrder() {
        cache.onWritten(0, 80 << 20);
        cache.onDoubt();
        writeInAnyOrder(20_479, 4096, 4096);
        assertThat(flush()).hasMessageContaining("between bytes " + 20_479 * 4096 + " and " + (80 << 20));
        writeInAnyOrder(20_480, 4096, 4096);
        assertThat(flush()).isNull();
    }

    @Test
    void beyondTheLimitsTheNamedRangeStillClearsIt() {
        int count = 2 * BlockSet.MAX_NODES + 1000;
        long stride = 2L * BlockSet.CHUNK;
        long last = (count - 1) * stride;
        LongStream.range(0, count).forEach(index -> cache.onWritten(index * stride, index * stride + 512));
        cache.onDoubt();
        assertThat(flush()).hasMessageContaining("between bytes 0 and " + (last + 512));
        writeInAnyOrder(2 * (count - 1), BlockSet.CHUNK, BlockSet.CHUNK);
        assertThat(flush()).hasMessageContaining("between bytes " + last + " and " + (last + 512));
        cache.onWritten(last, last + 512);
        assertThat(flush()).isNull();
    }

    @Test
    void beyondItsLimitsItsSetTakesInTheGapsAndForgetsNothing() {
        BlockSet set = new BlockSet();
        long stride = 256L * BlockSet.CHUNK;
        long last = 3 * BlockSet.MAX_NODES * stride;
        for (long at = 0; at <= last; at += stride) {
            set.add(at, at + 512);
        }
        assertThat(set.first()).isZero();
        assertThat(set.end()).isEqualTo(last + 512);
        set.remove(0, 512);
        assertThat(set.first()).isEqualTo(stride);
        set.remove(0, last - stride + 512);
        assertThat(set.first()).isEqualTo(last - stride + 512);
        set.remove(0, last + 512);
        assertThat(set.isEmpty()).isTrue();
    }

    /** The units lie within a leaf, across leaves, and across branches. */
    @ParameterizedTest
    @ValueSource(longs = {512, BlockSet.CHUNK / 4, 25L * BlockSet.CHUNK + 512, 1L << 57})
    void itsSetAgreesWithABitSet(long unit) {
        BlockSet set = new BlockSet();
        BitSet bits = new BitSet();
        for (int step = 0; step < 20_000; step++) {
            int from = random.nextInt(40);
            int to = from + random.nextInt(12);
            int action = random.nextInt(8);
            bits.set(from, to, action < 2);
            if (action == 0) {
                set.add(from * unit, to * unit);
            } else if (action == 1) {
                BlockSet other = new BlockSet();
                other.add(from * unit, to * unit);
                set.takeAll(other);
                assertThat(other.isEmpty()).isTrue();
            } else {
                set.remove(from * unit, to * unit);
            }
            assertThat(set.isEmpty() ? -unit : set.first()).isEqualTo(bits.nextSetBit(0) * unit);
            assertThat(set.end()).isEqualTo(bits.length() * unit);
        }
    }
}
