package dev.verbena.iwarp;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.Objects.requireNonNull;

import dev.verbena.Access;
import dev.verbena.soft.Counter;
import dev.verbena.soft.SoftGrant;
import dev.verbena.soft.SoftQueuePair;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Checks the STag, bounds and rights of each remote access, executes atomics, and queues the Read and Atomic Responses. */
final class StagValidator {
    private final SoftQueuePair queuePair;
    private final InboundReadQueue responses;

    StagValidator(SoftQueuePair queuePair, InboundReadQueue responses) {
        this.queuePair = queuePair;
        this.responses = responses;
    }

    SoftGrant admitWrite(DdpSegment segment) throws ProtocolViolation {
        SoftGrant grant = queuePair.findGrant(segment.key());
        SoftGrant.Denial denial = check(grant, Access.REMOTE_WRITE, segment.taggedOffset(), segment.payload());
        if (denial != null) {
            throw segment.violates(TerminateCode.ofSink(denial), refusal("Write", denial));
        }
        queuePair.count(Counter.SERVED_WRITE_BYTES, segment.payload());
        return requireNonNull(grant);
    }

    void onReadRequest(DdpSegment segment, MemorySegment in, int at) throws ProtocolViolation {
        requireRoom(segment);
        long length = Integer.toUnsignedLong(in.get(Fpdu.INT, at + Rdmap.ReadRequest.LENGTH));
        long address = in.get(Fpdu.LONG, at + Rdmap.ReadRequest.SOURCE_OFFSET);
        SoftGrant grant = null;
        // An empty Read names no memory (RFC 5040, 5.2.1).
        if (length > 0) {
            grant = queuePair.findGrant(in.get(Fpdu.INT, at + Rdmap.ReadRequest.SOURCE_KEY));
            SoftGrant.Denial denial = check(grant, Access.REMOTE_READ, address, length);
            if (denial != null) {
                byte[] quoted = in.asSlice(
                                (long) at - Fpdu.UNTAGGED_HEADER, (long) Fpdu.UNTAGGED_HEADER + Rdmap.ReadRequest.BYTES)
                        .toArray(JAVA_BYTE);
                throw new ProtocolViolation(TerminateCode.ofSource(denial), refusal("Read", denial), quoted);
            }
        }
        InboundReadQueue.Response response = responses.add();
        response.atomic = false;
        response.msn = segment.msn();
        response.tag = in.get(Fpdu.INT, at + Rdmap.ReadRequest.SINK_KEY);
        response.value = in.get(Fpdu.LONG, at + Rdmap.ReadRequest.SINK_OFFSET);
        response.length = length;
        response.sourceAddress = address;
        response.grant = grant;
        queuePair.count(Counter.SERVED_READS, 1);
        queuePair.count(Counter.SERVED_READ_BYTES, length);
    }

    void onAtomicRequest(DdpSegment segment, MemorySegment in, int at) throws ProtocolViolation {
        requireRoom(segment);
        int operation = in.get(Fpdu.INT, at + Rdmap.AtomicRequest.OPERATION) & Rdmap.AtomicRequest.OPERATION_MASK;
        if (operation != Rdmap.AtomicRequest.FETCH_ADD && operation != Rdmap.AtomicRequest.COMPARE_SWAP) {
            throw segment.violates(
                    TerminateCode.OPCODE, "the peer asked for the unknown atomic operation " + operation);
        }
        long address = in.get(Fpdu.LONG, at + Rdmap.AtomicRequest.OFFSET);
        SoftGrant found = queuePair.findGrant(in.get(Fpdu.INT, at + Rdmap.AtomicRequest.KEY));
        SoftGrant.Denial denial = check(found, Access.REMOTE_ATOMIC, address, Long.BYTES);
        if (denial != null) {
            throw segment.violates(TerminateCode.ofSource(denial), refusal("atomic", denial));
        }
        SoftGrant grant = requireNonNull(found);
        if (!grant.isAligned(address)) {
            throw segment.violates(TerminateCode.STREAM_BROKEN, "the peer's atomic is not aligned to 8 bytes");
        }
        long word;
        do {
            word = grant.getWord(address);
        } while (!grant.compareAndSetWord(address, word, Rdmap.AtomicRequest.apply(in, at, word)));
        responses.keepForEarlierReads(grant, address, word);
        InboundReadQueue.Response response = responses.add();
        response.atomic = true;
        response.tag = in.get(Fpdu.INT, at + Rdmap.AtomicRequest.ID);
        response.value = word;
        queuePair.count(Counter.SERVED_ATOMICS, 1);
    }

    void invalidate(DdpSegment segment) throws ProtocolViolation {
        SoftGrant grant = queuePair.findGrant(segment.key());
        if (grant == null || !grant.isValid()) {
            throw segment.violates(
                    TerminateCode.INVALIDATE_UNKNOWN, "the peer tried to invalidate a key that is unknown or revoked");
        }
        if (!grant.invalidate(queuePair)) {
            throw segment.violates(
                    TerminateCode.INVALIDATE_FOREIGN,
                    "the peer tried to invalidate a grant that is not its own; make such grants with QueuePair.share");
        }
    }

    private void requireRoom(DdpSegment segment) throws ProtocolViolation {
        if (responses.isFull()) {
            throw segment.violates(
                    TerminateCode.NO_BUFFER, "the peer made more Reads at once than this side's inbound Read depth");
        }
    }

    private SoftGrant.@Nullable Denial check(@Nullable SoftGrant grant, Access access, long address, long length) {
        return grant == null ? SoftGrant.Denial.UNKNOWN_KEY : grant.check(queuePair, access, address, length);
    }

    private static String refusal(String operation, SoftGrant.Denial denial) {
        return "refused the peer's " + operation + ": " + TerminateCode.ofSource(denial).text;
    }
}
