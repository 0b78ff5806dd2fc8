package dev.verbena.iwarp.wire;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.RemoteRegion;
import dev.verbena.iwarp.wire.Segment.Operands;
import java.io.IOException;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.lifecycle.AfterProperty;

/** The masks of RFC 7306, 5.1, which only other stacks send. */
class MaskedAtomicsTest {
    private static final int WORD = 64;

    private final Bench bench = new Bench(Streams.GATHERING.options());
    private final Application app = bench.newApplication();
    private final ScriptedPeer peer = bench.connect(app);
    private final RemoteRegion word = app.share(WORD, 8, Access.REMOTE_ATOMIC).remote();
    private int msn;

    MaskedAtomicsTest() throws IOException {}

    @AfterProperty
    void onlyTheWordChanged() {
        try (bench) {
            app.excuse(WORD, 8);
            app.assertMemory();
        }
    }

    @Example
    void aCarryStopsAtTheEndOfItsField() throws IOException {
        assertThat(apply(
                        0x00ff_ffff_0001_ffffL,
                        Segment.FETCH_ADD,
                        Operands.adding(0x0001_0001_0001_0001L, 0x8000_8000_8000_8000L)))
                .isEqualTo(0x0100_0000_0002_0000L);
    }

    @Property(seed = "7306", tries = 300)
    void anAddCarriesWithinFieldsOnly(
            @ForAll("words") long original, @ForAll("words") long addend, @ForAll("words") long fieldEnds)
            throws IOException {
        long expected = 0;
        for (int start = 0, end = 0; end < 64; end++) {
            if (end == 63 || (fieldEnds >>> end & 1) != 0) {
                long field = (-1L >>> (63 - end)) & (-1L << start);
                expected |= ((original & field) + (addend & field)) & field;
                start = end + 1;
            }
        }
        assertThat(apply(original, Segment.FETCH_ADD, Operands.adding(addend, fieldEnds)))
                .isEqualTo(expected);
    }

    @Property(seed = "7306", tries = 300)
    void aSwapComparesAndChangesMaskedBitsOnly(
            @ForAll("words") long original,
            @ForAll("words") long swap,
            @ForAll("words") long swapMask,
            @ForAll("words") long compareMask)
            throws IOException {
        long equalWhereItCounts = original ^ ~compareMask;
        assertThat(apply(original, Segment.COMPARE_SWAP, new Operands(swap, swapMask, equalWhereItCounts, compareMask)))
                .isEqualTo((original & ~swapMask) | (swap & swapMask));
        if (compareMask != 0) {
            long oneBitOff = original ^ Long.highestOneBit(compareMask);
            assertThat(apply(original, Segment.COMPARE_SWAP, new Operands(swap, swapMask, oneBitOff, compareMask)))
                    .isEqualTo(original);
        }
    }

    @Provide
    Arbitrary<Long> words() {
        return Arbitraries.oneOf(Arbitraries.longs(), Arbitraries.randomValue(random -> random.nextLong()));
    }

    /** Checks the response, and returns what the word has become. */
    private long apply(long original, int operation, Operands operands) throws IOException {
        app.memory.segment().set(JAVA_LONG, WORD, original);
        peer.send(Segment.atomicRequest(++msn, operation, word.key(), word.address(), operands));
        assertThat(peer.next()).isEqualTo(Segment.atomicResponse(msn, msn, original));
        return app.memory.segment().get(JAVA_LONG, WORD);
    }
}
