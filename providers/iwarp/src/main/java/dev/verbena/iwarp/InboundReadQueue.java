package dev.verbena.iwarp;

import dev.verbena.soft.SoftGrant;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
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
            at(answered++).grant = null;
        }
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
