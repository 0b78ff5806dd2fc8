package dev.verbena.soft.shm;

import java.lang.foreign.MemorySegment;

/**
 * The memory of one connection. Each end writes one header and one body, and only reads the other end's.
 *
 * <pre>
 * 0 the initiator's header   8 KiB the responder's   64 KiB the initiator's body, and then the responder's
 *
 * header:      0 consumed   128 doorbell request   136 status   256 62 slots
 * body:        the bulk area, and then as many bytes of overflow slots
 * slot:        up to 120 bytes of data, which end at the descriptor   120 the descriptor
 * descriptor:  sequence number (23 bits), next is an overflow slot (1), offset (24), length (16)
 * </pre>
 *
 * <p>A slot is one record of the stream, and longer data lies at its offset in the bulk area. The reader polls the slot itself, so a short
 * message costs one transfer between caches, and not one more for an index. The descriptor is last in memory as in time,
 * or else the polling reader would take its line away from the writer twice. The words that change often and those that are read often are two
 * cache lines apart, since processors fetch lines in pairs.
 *
 * <p>While the reader keeps up, records go round the few slots of the header, which stay in the cache. The overflow slots let a writer run as far
 * ahead as a socket's buffer would.
 *
 * @param bulkBytes the size of each bulk area: a power of two, from 64 KiB to 8 MiB
 */
public record RingLayout(int bulkBytes) {

    static final int HEADER_BYTES = 8 << 10;

    static final int SLOT_BYTES = 128;

    /** Bodies lie on whole pages of any size, so that they can be given back. */
    private static final int FIRST_BODY = 64 << 10;

    /** How many of the other end's records this end has read. */
    static final long CONSUMED = 0;

    /** 0 while this end polls. Otherwise a number that differs for each sleep, and is odd if it also waits for room. */
    static final long DOORBELL_REQUEST = 128;

    /** 0 until this end has something to say of how its stream ends. */
    static final long STATUS = 136;

    static final int FIRST_SLOT = 256;
    static final int SLOTS = (HEADER_BYTES - FIRST_SLOT) / SLOT_BYTES;
    static final int MAX_INLINE = SLOT_BYTES - Long.BYTES;

    private static final int LENGTH_BITS = 16;
    private static final int OFFSET_BITS = 24;
    private static final int SEQUENCE_SHIFT = LENGTH_BITS + OFFSET_BITS + 1;

    /** The flag of a descriptor whose successor is in the next overflow slot, and not in the next of the header. */
    static final long NEXT_IN_OVERFLOW = 1L << (LENGTH_BITS + OFFSET_BITS);

    static RingLayout of(MemorySegment memory) {
        return new RingLayout((int) (memory.byteSize() - FIRST_BODY) / 4);
    }

    /** Returns the size of a connection's memory. Only the pages that are in use take any. */
    public long bytes() {
        return FIRST_BODY + 2L * bodyBytes();
    }

    int bodyBytes() {
        return 2 * bulkBytes;
    }

    int overflowSlots() {
        return bulkBytes / SLOT_BYTES;
    }

    static long headerOf(boolean initiator) {
        return initiator ? 0 : HEADER_BYTES;
    }

    /** The body begins with it. */
    long bulkOf(boolean initiator) {
        return FIRST_BODY + (initiator ? 0L : bodyBytes());
    }

    /** Sequence numbers count from 1, and go round. No record is empty, so zeroed memory holds none. */
    static long descriptor(long sequence, int offset, int length) {
        return (sequence << SEQUENCE_SHIFT) | ((long) offset << LENGTH_BITS) | length;
    }

    static boolean hasSequence(long descriptor, long sequence) {
        return (descriptor ^ descriptor(sequence, 0, 0)) >>> SEQUENCE_SHIFT == 0 && descriptor != 0;
    }

    static int offsetOf(long descriptor) {
        return (int) (descriptor >>> LENGTH_BITS) & ((1 << OFFSET_BITS) - 1);
    }

    static int lengthOf(long descriptor) {
        return (int) descriptor & ((1 << LENGTH_BITS) - 1);
    }
}
