package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.ENOMEM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_FENCE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_INLINE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_SIGNALED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_SOLICITED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_ATOMIC_CMP_AND_SWP;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_ATOMIC_FETCH_AND_ADD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_RDMA_READ;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_RDMA_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_RDMA_WRITE_WITH_IMM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_SEND;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_SEND_WITH_IMM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_SEND_WITH_INV;

import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.RdmaException;
import dev.verbena.Status;
import dev.verbena.rdmacore.adapter.VendorDriver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import dev.verbena.rdmacore.ffi.VerbsStructs.SendWr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Sge;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The send queue. Its {@code ibv_send_wr} lists are built in a few reused structures, which the driver copies. Locking
 * is that of {@link NativeWorkQueue}.
 */
final class NativeSendQueue extends NativeWorkQueue {
    private static final int BATCH = 16;

    private final MemorySegment post;
    private final MemorySegment scratch;
    private final long stride;
    private final int readSegments;
    private final InlineData inline;
    private final boolean iwarp;
    private final boolean needsSegment;
    /** Null unless the adapter needs them. */
    private final @Nullable ReadSinks sinks;

    /** Null unless the adapter ignores the fence of a Write. */
    private final @Nullable WriteFence fence;

    private int built;

    // Guarded by the completion queue.
    private long reached;

    /** siw completes a Send or Write before the Reads ahead of it. So there each Read reports, and holds back what follows. */
    private long readsReached;

    NativeSendQueue(NativeQueuePair queuePair, WorkQueue queue, NativeCompletionQueue completions, InlineData inline) {
        super(queuePair, queue, completions);
        this.inline = inline;
        iwarp = queuePair.device.adapter.isIwarp();
        needsSegment = iwarp && queuePair.device.adapter.driver() != VendorDriver.CHELSIO;
        sinks = queuePair.device.adapter.isIwarpHardware() ? new ReadSinks(queuePair.domain) : null;
        fence = queuePair.device.adapter.driver() == VendorDriver.CHELSIO ? new WriteFence(queue) : null;
        post = Context.POST_SEND.function(queuePair.device.context.address);
        readSegments = queuePair.device.adapter.readSegments();
        stride = SendWr.BYTES + queue.maxSegments() * Sge.BYTES;
        scratch = Arena.ofAuto().allocate(BATCH * stride + Long.BYTES, Long.BYTES);
    }

    @Override
    long postableEnd(long first, long end) {
        return fence == null ? end : fence.admit(first, end);
    }

    @Override
    int post(long first, long end) {
        try {
            return build(first, end);
        } catch (RdmaException e) {
            queuePair.onRequestFailed(new Failure(e.reason(), "a Read needs its target registered: " + e.getMessage()));
            return ENOMEM;
        }
    }

    private int build(long first, long end) throws RdmaException {
        built = 0;
        for (long sequence = first; sequence < end; sequence++) {
            WorkRequest request = queue.at(sequence);
            // A Read with more segments than the adapter scatters into becomes several, of which the last reports.
            int most = request.opcode() == Opcode.READ ? readSegments : request.segmentCount();
            long remoteAddress = request.remoteAddress();
            int segment = 0;
            do {
                int error = built == BATCH || (built > 0 && mustHeadItsList(request)) ? submit() : 0;
                if (error != 0) {
                    return error;
                }
                int next = endOfWorkRequest(request, segment, most);
                long wr = scratch.address() + built++ * stride;
                long length = gather(wr, request, sequence, segment, next);
                describe(wr, request, sequence, remoteAddress, next == request.segmentCount());
                remoteAddress += length;
                segment = next;
            } while (segment < request.segmentCount());
        }
        return built == 0 ? 0 : submit();
    }

    /** cxgb4 joins a Write and a short Send that follows it into one request, and drops these flags (post_write_cmpl). */
    private boolean mustHeadItsList(WorkRequest request) {
        return fence != null && (request.isFenced() || request.isSolicited());
    }

    /** Returns the segment after the next {@code most} that are not empty, and after any empty ones behind those. */
    private static int endOfWorkRequest(WorkRequest request, int first, int most) {
        int end = first;
        for (int taken = 0; end < request.segmentCount() && (taken < most || request.length(end) == 0); end++) {
            taken += request.length(end) > 0 ? 1 : 0;
        }
        return end;
    }

    private int submit() {
        SendWr.NEXT.set(scratch.address() + (built - 1) * stride, 0);
        built = 0;
        return Downcalls.fast(post, target, scratch.address(), scratch.address() + BATCH * stride);
    }

    /** Returns the length. */
    private long gather(long wr, WorkRequest request, long sequence, int from, int to) throws RdmaException {
        long list = wr + SendWr.BYTES;
        long total = 0;
        int count = 0;
        // cxgb4 looks at the first length even if there is no segment.
        Sge.LENGTH.set(list, 0);
        for (int segment = from; segment < to; segment++) {
            long length = request.length(segment);
            // To some InfiniBand adapters a length of 0 means 2 GiB, and siw reads a segment even if there is none.
            if (length == 0 && !(needsSegment && count == 0 && request.length() == 0)) {
                continue;
            }
            long sge = list + count++ * Sge.BYTES;
            if (request.region(segment) instanceof NativeRegion region) {
                long address = region.address + request.offset(segment);
                Sge.ADDR.set(sge, address);
                // Nothing lands for an empty Read, so its key needs no right (RFC 5041, 5.2).
                Sge.LKEY.set(
                        sge,
                        sinks != null && request.opcode() == Opcode.READ && length > 0
                                ? sinks.register(sequence, address, length)
                                : region.localKey);
            } else {
                Sge.ADDR.set(sge, inline.copy(request));
                Sge.LKEY.set(sge, inline.key);
            }
            Sge.LENGTH.set(sge, (int) length);
            total += length;
        }
        SendWr.SG_LIST.set(wr, list);
        SendWr.NUM_SGE.set(wr, count);
        return total;
    }

    private void describe(long wr, WorkRequest request, long sequence, long remoteAddress, boolean last) {
        Opcode opcode = request.opcode();
        // siw refuses a fence on a Read, which iWARP serves in order anyway.
        boolean iwarpRead = iwarp && opcode == Opcode.READ;
        SendWr.WR_ID.set(wr, tag | Integer.toUnsignedLong((int) sequence));
        SendWr.NEXT.set(wr, wr + stride);
        SendWr.OPCODE.set(wr, codeOf(opcode));
        SendWr.SEND_FLAGS.set(
                wr,
                (last && (request.isSignalled() || iwarpRead) ? IBV_SEND_SIGNALED : 0)
                        | (request.isFenced() && !iwarpRead ? IBV_SEND_FENCE : 0)
                        | (request.isSolicited() ? IBV_SEND_SOLICITED : 0)
                        | (request.region(0) == null && inline.goesInRequest() ? IBV_SEND_INLINE : 0));
        if (opcode == Opcode.SEND_WITH_INVALIDATE) {
            SendWr.INVALIDATE_RKEY.set(wr, request.remoteKey());
        } else {
            SendWr.IMM_DATA.set(wr, Integer.reverseBytes(request.immediate()));
        }
        if (request.addressHandle() instanceof NativeAddressHandle path) {
            SendWr.AH.set(wr, path.handle().address);
            SendWr.REMOTE_QPN.set(wr, request.remoteQueuePair());
            SendWr.REMOTE_QKEY.set(wr, request.remoteKey());
        } else if (opcode == Opcode.FETCH_AND_ADD || opcode == Opcode.COMPARE_AND_SWAP) {
            SendWr.ATOMIC_ADDR.set(wr, remoteAddress);
            SendWr.COMPARE_ADD.set(wr, opcode == Opcode.FETCH_AND_ADD ? request.operand() : request.expected());
            SendWr.SWAP.set(wr, request.operand());
            SendWr.ATOMIC_RKEY.set(wr, request.remoteKey());
        } else {
            SendWr.REMOTE_ADDR.set(wr, remoteAddress);
            SendWr.RKEY.set(wr, request.remoteKey());
        }
    }

    private static int codeOf(Opcode opcode) {
        return switch (opcode) {
            case SEND -> IBV_WR_SEND;
            case SEND_WITH_IMMEDIATE -> IBV_WR_SEND_WITH_IMM;
            case SEND_WITH_INVALIDATE -> IBV_WR_SEND_WITH_INV;
            case WRITE -> IBV_WR_RDMA_WRITE;
            case WRITE_WITH_IMMEDIATE -> IBV_WR_RDMA_WRITE_WITH_IMM;
            case READ -> IBV_WR_RDMA_READ;
            case FETCH_AND_ADD -> IBV_WR_ATOMIC_FETCH_AND_ADD;
            case COMPARE_AND_SWAP -> IBV_WR_ATOMIC_CMP_AND_SWP;
            default -> throw new AssertionError(opcode + " is no request");
        };
    }

    @Override
    void onSuccess(long sequence, long completion) {
        if (sinks != null && queue.at(sequence).opcode() == Opcode.READ) {
            sinks.releaseThrough(sequence);
            if (fence != null && fence.onReadCompleted(sequence)) {
                onDoorbell();
            }
        }
        reached = Math.max(reached, sequence + 1);
        if (!iwarp) {
            completed = sequence;
        }
        if (!iwarp || queue.at(sequence).opcode() == Opcode.READ) {
            readsReached = sequence + 1;
        }
        while (completed < reached
                && (completed < readsReached || queue.at(completed).opcode() != Opcode.READ)) {
            WorkRequest request = queue.at(completed++);
            if (request.isSignalled()) {
                request.complete(queuePair.events, request.opcode(), Status.SUCCESS, request.length(), 0);
                completions.add(request, false);
            }
        }
    }

    /** Deregisters the sinks of unfinished Reads. Call once the QP and posting have both stopped. */
    void abandonReads() {
        if (fence != null) {
            fence.reset();
        }
        if (sinks != null) {
            sinks.releaseThrough(Long.MAX_VALUE);
        }
    }

    /** Posts a request of the provider's own between the application's. Returns false if the queue pair has ended. */
    synchronized boolean postInternal(long wr) throws CallFailed {
        if (isStopped()) {
            return false;
        }
        int error = Downcalls.fast(post, target, wr, scratch.address() + BATCH * stride);
        if (error != 0) {
            throw new CallFailed("ibv_post_send", error);
        }
        return true;
    }
}
