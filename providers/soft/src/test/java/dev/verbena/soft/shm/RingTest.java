package dev.verbena.soft.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.soft.net.IoVector;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RingTest {
    private static final int MAX_BYTES = 1 << 20;

    private final MemorySegment memory = Arena.ofAuto().allocate(ShmStream.MEMORY_BYTES, 4096);
    private final RingWriter writer = new RingWriter(memory, true);
    private final RingReader reader = new RingReader(memory, false);
    private final VectorCopier copier = new VectorCopier(memory);
    private final IoVector vector = new IoVector(Arena.ofAuto(), MAX_BYTES);

    private int write(byte[] bytes) {
        vector.clear();
        vector.stage(bytes.length);
        vector.fillFrom(bytes, 0, bytes.length);
        return copier.write(writer, vector);
    }

    private byte[] read(int most) throws IOException {
        vector.clear();
        vector.stage(most);
        byte[] bytes = new byte[copier.read(reader, vector)];
        vector.copyTo(0, bytes, 0, bytes.length);
        return bytes;
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4, 5, 6, 7, 8})
    void writesAndReadsOfAnySizeKeepTheStream(long seed) throws IOException {
        SplittableRandom random = new SplittableRandom(seed);
        ByteArrayOutputStream written = new ByteArrayOutputStream();
        ByteArrayOutputStream read = new ByteArrayOutputStream();
        int sizeBits = 8 + 4 * (int) (seed % 4);
        for (int step = 0; step < 40_000 && written.size() < 8 * MAX_BYTES; step++) {
            int size = 1 + random.nextInt(1 << random.nextInt(sizeBits));
            // The writer and the reader take turns to be the faster.
            if (random.nextInt(10) < (step / (seed > 4 ? 8000 : 200) % 2 == 0 ? 9 : 2)) {
                byte[] bytes = new byte[size];
                random.nextBytes(bytes);
                int promised = writer.room(size);
                int taken = write(bytes);
                assertThat(taken).isGreaterThanOrEqualTo(Math.min(size, promised));
                written.write(bytes, 0, taken);
            } else {
                assertThat(reader.available(size + 1))
                        .isBetween(Math.min(size + 1, written.size() - read.size()), written.size() - read.size());
                read.writeBytes(read(size));
            }
        }
        while (reader.hasData()) {
            read.writeBytes(read(MAX_BYTES));
        }
        assertThat(MemorySegment.ofArray(read.toByteArray()).mismatch(MemorySegment.ofArray(written.toByteArray())))
                .isEqualTo(-1);
    }

    @Test
    void sequenceNumbersGoRound() {
        long wrapped = (1L << 23) + 5;

        assertThat(RingLayout.hasSequence(RingLayout.descriptor(wrapped, 64, 200), wrapped))
                .isTrue();
        assertThat(RingLayout.hasSequence(RingLayout.descriptor(wrapped - RingLayout.SLOTS, 64, 200), wrapped))
                .isFalse();
        assertThat(RingLayout.hasSequence(0, 1L << 23)).as("zeroed memory").isFalse();
        assertThat(RingLayout.offsetOf(RingLayout.descriptor(wrapped, 64, 200))).isEqualTo(64);
    }

    @Test
    void requestsAndRepliesStayInTheFirstPages() throws IOException {
        byte[] message = new byte[1000];
        Arrays.fill(message, (byte) 1);
        for (int round = 0; round < 1000; round++) {
            write(message);
            assertThat(read(MAX_BYTES)).hasSize(1000);
        }

        MemorySegment beyond = memory.asSlice(ShmStream.LAYOUT.bulkOf(true) + 8192);
        assertThat(beyond.mismatch(MemorySegment.ofArray(new byte[(int) beyond.byteSize()])))
                .isEqualTo(-1);
    }

    @ParameterizedTest
    @ValueSource(longs = {-1, Long.MIN_VALUE, 4096, Long.MAX_VALUE})
    void aCountThatCannotBeTrueMakesNoRoom(long claimed) {
        for (int slot = 1; slot < ShmStream.LAYOUT.overflowSlots(); slot++) {
            assertThat(write(new byte[1])).isOne();
        }
        memory.set(JAVA_LONG, RingLayout.headerOf(false) + RingLayout.CONSUMED, claimed);

        assertThat(writer.room(1)).isZero();
        assertThat(write(new byte[1])).isZero();
    }

    @Test
    void theBodyIsIdleOnlyOnceItIsReadAndHasRested() throws IOException {
        write(new byte[1000]);
        assertThat(writer.takeBodyIsIdle()).as("just used").isFalse();
        assertThat(writer.takeBodyIsIdle()).as("unread").isFalse();

        read(MAX_BYTES);
        assertThat(writer.takeBodyIsIdle()).isTrue();
    }

    /** Otherwise a writer that sleeps would never be woken. */
    @ParameterizedTest
    @ValueSource(ints = {1, 121, 40_000})
    void emptyingAFullRingIsAlwaysReported(int size) throws IOException {
        for (int round = 0; round < 20; round++) {
            while (writer.room(64 << 10) >= 64 << 10) {
                write(new byte[size]);
            }
            boolean reportedWithRoom = false;
            while (reader.hasData()) {
                read(size);
                reportedWithRoom |= reader.takeMadeRoom() && writer.room(64 << 10) >= 64 << 10;
            }
            assertThat(reportedWithRoom).isTrue();
        }
    }
}
