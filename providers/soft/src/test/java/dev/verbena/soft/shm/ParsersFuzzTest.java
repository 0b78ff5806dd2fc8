package dev.verbena.soft.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.verbena.soft.net.IoVector;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * A peer that rewrites its slots between any two calls. A build runs the seeds and the saved findings; {@code scripts/fuzz} searches. Each 12
 * bytes of an input are a place in the header or in the first overflow slots, the size of the next read and write, and the word for that place.
 */
class ParsersFuzzTest {
    private static final int STEP_BYTES = 12;
    private static final int IN_OVERFLOW = 0x8000;
    private static final byte OURS = 0x5A;
    private static final MemorySegment MEMORY = Arena.ofAuto().allocate(ShmStream.MEMORY_BYTES, 4096);
    private static final MemorySegment ZEROS = Arena.ofAuto().allocate(ShmStream.LAYOUT.bodyBytes());
    private static final IoVector VECTOR = new IoVector(Arena.ofAuto(), 1 << 16);

    @MethodSource("seeds")
    @FuzzTest
    void shmRing(byte[] input) {
        MEMORY.fill(OURS);
        MemorySegment peersHeader = MEMORY.asSlice(RingLayout.headerOf(true), RingLayout.HEADER_BYTES)
                .fill((byte) 0);
        MemorySegment peersBulk = MEMORY.asSlice(ShmStream.LAYOUT.bulkOf(true), ShmStream.LAYOUT.bodyBytes())
                .fill((byte) 0);
        RingReader reader = new RingReader(MEMORY, false);
        RingWriter writer = new RingWriter(MEMORY, false);
        boolean peerWroteOurByte = false;
        for (ByteBuffer steps = ByteBuffer.wrap(input); steps.remaining() >= STEP_BYTES; ) {
            int word = steps.getChar();
            MemorySegment area = word < IN_OVERFLOW ? peersHeader : peersBulk.asSlice(ShmStream.LAYOUT.bulkBytes());
            long place = (long) word * Long.BYTES % RingLayout.HEADER_BYTES;
            int size = steps.getChar() + 1;
            area.set(JAVA_LONG, place, steps.getLong());
            peerWroteOurByte |= contains(area, place, Long.BYTES);

            VECTOR.clear();
            VECTOR.stage(size);
            try {
                assertThat(reader.available(size)).isBetween(0, size + (1 << 16));
                int count = new VectorCopier(MEMORY).read(reader, VECTOR);
                assertThat(count).isBetween(0, size);
                assertThat(peerWroteOurByte || !contains(VECTOR.staging(), 0, count))
                        .as("the stream holds nothing from outside the peer's half")
                        .isTrue();
            } catch (ProtocolException e) {
                assertThat(e).hasMessageContaining("damaged the shared memory");
                break;
            }
            VECTOR.staging().fill(OURS);
            int promised = writer.room(size);
            assertThat(new VectorCopier(MEMORY).write(writer, VECTOR)).isBetween(Math.min(size, promised), size);
        }
        assertThat(peerWroteOurByte || !contains(peersHeader, 0, RingLayout.HEADER_BYTES))
                .as("the writer keeps out of the peer's header")
                .isTrue();
        peersBulk.asSlice(ShmStream.LAYOUT.bulkBytes(), RingLayout.HEADER_BYTES).fill((byte) 0);
        assertThat(peersBulk.mismatch(ZEROS)).as("and out of its body").isEqualTo(-1);
    }

    private static boolean contains(MemorySegment memory, long from, long bytes) {
        return new String(memory.asSlice(from, bytes).toArray(JAVA_BYTE), ISO_8859_1).indexOf(OURS) >= 0;
    }

    /** Records with the right sequence numbers in slots of both kinds, which lie at the edges of the ring or beyond, among counts that may be true. */
    static Stream<byte[]> seeds() {
        int[] edges = {
            0, 1, 120, 121, 4096, ShmStream.LAYOUT.bulkBytes() - 121, ShmStream.LAYOUT.bulkBytes(), (1 << 24) - 1
        };
        return LongStream.range(0, 64).mapToObj(seed -> {
            SplittableRandom random = new SplittableRandom(seed);
            ByteBuffer steps = ByteBuffer.allocate(2 * 70 * STEP_BYTES);
            SlotCursor slots = new SlotCursor(ShmStream.LAYOUT, true);
            long firstOverflowSlot = ShmStream.LAYOUT.bulkOf(true) + ShmStream.LAYOUT.bulkBytes();
            for (int record = 0; steps.hasRemaining(); record++) {
                boolean atEdge = random.nextInt(16) == 0;
                int offset = atEdge ? edges[random.nextInt(edges.length)] : random.nextInt(4096);
                int length = atEdge ? edges[random.nextInt(edges.length)] & 0xFFFF : 1 + random.nextInt(300);
                long word = slots.isInOverflow()
                        ? IN_OVERFLOW + (slots.descriptorAt() - firstOverflowSlot) / Long.BYTES
                        : slots.descriptorAt() / Long.BYTES;
                boolean overflows = seed % 2 == 1 && random.nextBoolean();
                slots.advance(overflows);
                steps.putChar((char) word).putChar((char) random.nextInt(1 << 12));
                steps.putLong(RingLayout.descriptor(record + 1L, offset, length)
                        | (overflows ? RingLayout.NEXT_IN_OVERFLOW : 0));
                steps.putChar((char) 0).putChar((char) random.nextInt(1 << 16)).putLong(random.nextInt(3 * record + 1));
            }
            return steps.array();
        });
    }
}
