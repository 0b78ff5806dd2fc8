package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.StagedSend;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each operation moves exactly its bytes, whatever their number and layout. */
abstract class TransferTests extends ProviderTestBase {
    /** Odd, so that nothing is aligned. */
    private static final int MARGIN = 67;

    /** Every padding, the packet sizes, and each size near which a header and its payload fill a frame of 64 KiB. */
    private static long[] sizes() {
        return Stream.of(
                        LongStream.rangeClosed(0, 9),
                        LongStream.rangeClosed(6, 17)
                                .flatMap(bits -> LongStream.of(-1, 0, 1).map(d -> (1L << bits) + d)),
                        LongStream.rangeClosed(64_768 - 28, 64_768 + 1),
                        LongStream.rangeClosed(65_536 - 28, 65_536 - 2),
                        LongStream.rangeClosed(2 * (64_768 - 22), 2 * (64_768 - 13)),
                        LongStream.of(MIB - 1, MIB, MIB + 1, 5 * MIB + 3))
                .flatMapToLong(sizes -> sizes)
                .toArray();
    }

    @ParameterizedTest
    @CsvSource({"SEND, false", "WRITE, false", "READ, false", "SEND, true", "WRITE, true", "READ, true"})
    void eachSideMovesEverySize(Opcode opcode, boolean byServer) throws Exception {
        TestQueuePair active = byServer ? far : near;
        TestQueuePair passive = byServer ? near : far;
        connect();
        Region source = (opcode == Opcode.READ ? passive : active).random(6 * MIB);
        for (long size : sizes()) {
            long from = size % 13;
            try (Region target = (opcode == Opcode.READ ? active : passive).blank(size + 2 * MARGIN)) {
                switch (opcode) {
                    case SEND -> {
                        passive.postReceive(7, target, MARGIN, size + size % 2);
                        active.sends.send(size, source, from, size);
                    }
                    case WRITE -> {
                        Grant grant = target.share(MARGIN, size, REMOTE_WRITE);
                        active.sends.write(size, source, from, size, grant.remote(), 0);
                    }
                    default -> {
                        Grant grant = source.share(0, from + size, REMOTE_READ);
                        active.sends.read(size, target, MARGIN, size, grant.remote(), from);
                    }
                }
                active.assertFinishes(size, opcode, size);
                if (opcode == Opcode.SEND) {
                    passive.assertReceived(7, size);
                } else if (opcode == Opcode.WRITE) {
                    active.assertReaches(passive);
                }
                assertHoldsOnly(target, MARGIN, source.segment().asSlice(from, size));
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 1000, 40_001, 300_007})
    void sendGathersAndReceiveScattersAtOtherBoundaries(int unit) throws Exception {
        Region source = near.random(6L * unit);
        Region first = far.blank(unit + 2 * MARGIN);
        Region second = far.blank(9L * unit);
        far.receives()
                .receive(1, first, MARGIN, unit)
                .and(first, 0, 0)
                .and(second, 1, 2L * unit)
                .and(second, 1 + 2L * unit, 5L * unit);
        far.receives().flush();
        connect();

        gatherRotated(near.sends.send(2, source, 4L * unit, 2L * unit), source, unit);

        near.assertFinishes(2, Opcode.SEND, 6L * unit);
        far.assertReceived(1, 6L * unit);
        MemorySegment expected = rotated(source.segment(), 4L * unit);
        assertHoldsOnly(first, MARGIN, expected.asSlice(0, unit));
        assertHoldsOnly(second, 1, expected.asSlice(unit));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 1000, 40_001, 300_007})
    void writeGathers(int unit) throws Exception {
        Region source = near.random(6L * unit);
        Region target = far.blank(6L * unit + 2 * MARGIN);
        RemoteRegion remote = writable(target);
        connect();

        gatherRotated(near.sends.write(1, source, 4L * unit, 2L * unit, remote, MARGIN), source, unit);

        near.assertFinishes(1, Opcode.WRITE, 6L * unit);
        near.assertReaches(far);
        assertHoldsOnly(target, MARGIN, rotated(source.segment(), 4L * unit));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 1000, 40_001, 300_007})
    void readScatters(int unit) throws Exception {
        Region source = far.random(6L * unit);
        Region target = near.blank(6L * unit + MARGIN);
        RemoteRegion remote = readable(source);
        connect();

        gatherRotated(near.sends.read(1, target, 4L * unit, 2L * unit, remote, 0), target, unit);

        near.assertFinishes(1, Opcode.READ, 6L * unit);
        assertHoldsOnly(target, 0, rotated(source.segment(), 2L * unit));
    }

    /** Follows the last two of six units with an empty segment, and then the first four. */
    private static void gatherRotated(StagedSend request, Region region, long unit) {
        request.and(region, 1, 0).and(region, 0, 3 * unit).and(region, 3 * unit, unit);
    }

    private static MemorySegment rotated(MemorySegment memory, long start) {
        MemorySegment result = Bytes.blank((int) memory.byteSize());
        result.copyFrom(memory.asSlice(start));
        result.asSlice(memory.byteSize() - start).copyFrom(memory.asSlice(0, start));
        return result;
    }

    @Test
    void inlineDataIsCopiedWhenItIsStaged() throws Exception {
        int size = TestQueuePair.INLINE_SIZE;
        Region received = far.postReceives(size + 1, size);
        Region written = far.blank(size + 2 * MARGIN);
        RemoteRegion remote = writable(written);
        connect();

        MemorySegment reused = Bytes.random(size, -1);
        near.sends.writeInline(-1, reused, 0, size, remote, MARGIN);
        for (int length = 0; length <= size; length++) {
            near.sends.sendInline(length, reused.copyFrom(Bytes.random(size, length)), size - length, length);
        }
        reused.fill((byte) 0);
        near.sends.flush();

        for (int length = 0; length <= size; length++) {
            far.assertReceived(length, length);
            MemorySegment slot = received.segment().asSlice((long) length * size, size);
            assertSameBytes(slot.asSlice(0, length), Bytes.random(size, length).asSlice(size - length));
            assertUntouched(slot.asSlice(length));
        }
        assertHoldsOnly(written, MARGIN, Bytes.random(size, -1));
    }

    @Test
    void targetThatMakesNoCallsIsReadAndWritten() throws Exception {
        connect();
        // The device must take over from a thread that has just polled.
        assertThat(far.ready()).isEmpty();
        Region source = near.random(3 * MIB);
        Region readBack = near.blank(3 * MIB);
        RemoteRegion remote = readWritable(far.blank(3 * MIB));

        near.sends.write(1, source, 0, 3 * MIB, remote, 0);
        near.sends.read(2, readBack, 0, 3 * MIB, remote, 0);
        near.assertAllSucceed(2);
        assertSameBytes(readBack.segment(), source.segment());
        assertThat(far.ready()).isEmpty();
    }

    @Test
    void postedWorkFinishesWhileNeitherSideMakesCalls() throws Exception {
        connect();
        Region source = near.random(16 * MIB);
        Region target = far.blank(16 * MIB);

        near.sends.write(1, source, 0, 16 * MIB, writable(target), 0);
        near.sends.flush();

        eventually(() -> assertSameBytes(target.segment(), source.segment()));
    }

    @Test
    void bulkInBothDirectionsAtOnceDoesNotDeadlock() throws Exception {
        int size = 8 * MIB;
        List<TestQueuePair> sides = List.of(near, far);
        List<Region> sources = List.of(near.random(size), far.random(size + 1));
        List<Region> received = List.of(near.postReceives(1, size), far.postReceives(1, size));
        List<Region> written = List.of(near.blank(size), far.blank(size));
        List<Region> read = List.of(near.blank(size), far.blank(size));
        connect();

        Call.inParallel(2, me -> {
            TestQueuePair side = sides.get(me);
            RemoteRegion readable = readable(sources.get(1 - me));
            RemoteRegion writable = writable(written.get(1 - me));
            for (int round = 0; round < 3; round++) {
                side.sends.read(1, read.get(me), 0, size, readable, 0);
                side.sends.write(2, sources.get(me), 0, size, writable, 0);
            }
            side.sends.send(3, sources.get(me), 0, size);
            side.assertAllSucceed(8);
        });

        for (int me = 0; me < 2; me++) {
            for (List<Region> landed : List.of(received, written, read)) {
                assertSameBytes(landed.get(me), 0, sources.get(1 - me), 0, size);
            }
        }
    }
}
