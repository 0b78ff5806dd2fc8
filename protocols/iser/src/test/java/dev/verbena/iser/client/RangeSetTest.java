package dev.verbena.iser.client;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.BitSet;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class RangeSetTest {
    @Test
    void itAgreesWithABitSet() {
        SplittableRandom random = new SplittableRandom(1);
        RangeSet ranges = new RangeSet();
        BitSet bits = new BitSet();
        for (int step = 0; step < 20_000; step++) {
            int from = random.nextInt(40);
            int to = from + random.nextInt(12);
            boolean adds = random.nextInt(4) == 0;
            bits.set(from, to, adds);
            if (adds) {
                ranges.add(from, to);
            } else {
                ranges.remove(from, to);
            }
            assertThat(ranges.isEmpty() ? -1 : ranges.first()).isEqualTo(bits.nextSetBit(0));
            assertThat(ranges.isEmpty() ? 0 : ranges.end()).isEqualTo(bits.length());
        }
    }

    @Test
    void beyondItsLimitItTakesInTheGapsAndForgetsNothing() {
        RangeSet ranges = new RangeSet();
        for (long index = 0; index <= RangeSet.LIMIT; index++) {
            ranges.add(2 * index, 2 * index + 1);
        }
        assertThat(ranges.first()).isZero();
        assertThat(ranges.end()).isEqualTo(2 * RangeSet.LIMIT + 1);
        ranges.remove(0, 1);
        assertThat(ranges.first()).isOne();
    }
}
