package dev.verbena.iwarp;

import dev.verbena.soft.Cursor;
import dev.verbena.soft.SoftGrant;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The peer's Read and Atomic Requests that are not yet answered in full, in a ring that is sized by the IRD. */
final class InboundReadQueue {
    private final Response[] ring;
    private final int depth;
    private long added;
    private long answered;

    InboundReadQueue(int inboundReads) {
        // Linux rounds its ORD up to a power of two, and then uses it.
        depth = inboundReads == 0 ? 0 : Integer.highestOneBit(2 * inboundReads - 1);
        ring = new Response[Math.max(1, depth)];
        Arrays.setAll(ring, _ -> new Response());
    }

    boolean isFull() {
        return added - answered == depth;
    }

    /** Returns the entry to fill in. */
    Response add() {
        return at(added++);
    }

    long added() {
        return added;
    }

    Response at(long sequence) {
        return ring[(int) sequence & (ring.length - 1)];
    }

    void releaseBefore(long sequence) {
        while (answered < sequence) {
            Response response = at(answered++);
            response.grant = null;
            response.formerWords = null;
        }
    }

    /**
     * Keeps the value that an atomic has replaced, for the earlier Reads of that word. They must not see the atomic's effect (RFC 7306, 7),
     * but fetch their data only when the socket has room.
     */
    void keepForEarlierReads(SoftGrant target, long address, long formerValue) {
        for (long sequence = answered; sequence < added; sequence++) {
            Response read = at(sequence);
            SoftGrant source = read.grant;
            if (source != null) {
                // Two grants may cover the same memory under different addresses.
                long offset = locationOf(target, address) - locationOf(source, read.sourceAddress);
                if (offset > -Long.BYTES && offset < read.length) {
                    read.keep(offset, formerValue);
                }
            }
        }
    }

    private static long locationOf(SoftGrant grant, long address) {
        return grant.memory().address() + grant.offsetOf(address);
    }

    static final class Response {
        boolean atomic;
        int msn;

        /** The sink STag of a Read, or the identifier of an atomic. */
        int tag;

        /** The sink offset of a Read, or the former value of an atomic. */
        long value;

        long length;
        long sourceAddress;

        /** Null unless there are bytes to read. */
        @Nullable
        SoftGrant grant;

        /** The words that later atomics have changed, by their offset in the Read. The first and the last may lie partly outside it. */
        private @Nullable TreeMap<Long, MemorySegment> formerWords;

        private void keep(long offset, long formerValue) {
            if (formerWords == null) {
                formerWords = new TreeMap<>();
            }
            formerWords.putIfAbsent(offset, MemorySegment.ofArray(new long[] {formerValue}));
        }

        /** Returns how many bytes of the Read, from an offset on, lie in one piece of memory. */
        long contiguousFrom(long offset) {
            Map.Entry<Long, MemorySegment> word = formerWordAtOrAfter(offset);
            long end = word == null ? length : word.getKey() > offset ? word.getKey() : word.getKey() + Long.BYTES;
            return Math.min(end, length) - offset;
        }

        /** Points a cursor at the Read's byte at an offset. */
        void seek(Cursor cursor, long offset) {
            Map.Entry<Long, MemorySegment> word = formerWordAtOrAfter(offset);
            if (word != null && word.getKey() <= offset) {
                cursor.seek(word.getValue(), offset - word.getKey());
            } else if (grant != null) {
                cursor.seek(grant.memory(), grant.offsetOf(sourceAddress) + offset);
            }
        }

        private Map.@Nullable Entry<Long, MemorySegment> formerWordAtOrAfter(long offset) {
            return formerWords == null ? null : formerWords.higherEntry(offset - Long.BYTES);
        }

        /** Returns the Read Request as it stands after {@code sent} bytes, for a Terminate (RFC 5040, 4.8). */
        byte[] quote(int sourceKey, long sent) {
            byte[] bytes = new byte[Fpdu.UNTAGGED_HEADER + Rdmap.ReadRequest.BYTES];
            MemorySegment out = MemorySegment.ofArray(bytes);
            Fpdu.writeUntagged(out, 0, Rdmap.READ_REQUEST, true, Rdmap.ReadRequest.BYTES, 0, msn, 0);
            Rdmap.ReadRequest.write(
                    out, Fpdu.UNTAGGED_HEADER, tag, value + sent, length - sent, sourceKey, sourceAddress + sent);
            return bytes;
        }
    }
}
