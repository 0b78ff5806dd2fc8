package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_RECV_RDMA_WITH_IMM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_WITH_IMM;

import dev.verbena.Opcode;
import dev.verbena.Status;
import dev.verbena.rdmacore.adapter.Adapter;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.VerbsStructs.RecvWr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Sge;
import dev.verbena.rdmacore.ffi.VerbsStructs.Wc;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Builds native receive requests, for a queue pair's own queue or a shared one. One thread at a time uses it. */
final class ReceivePoster {
    private static final int BATCH = 16;

    private final WorkQueue queue;
    private final MemorySegment function;
    private final boolean namesSlots;

    /** siw refuses a receive without a segment, and to some InfiniBand adapters a length of 0 means 2 GiB. */
    private final boolean needsSegment;

    private final long stride;
    private final MemorySegment scratch;

    /** With {@code namesSlots} an ID ends in its request's slot, and else in its sequence number. */
    ReceivePoster(Adapter adapter, WorkQueue queue, MemorySegment function, boolean namesSlots) {
        needsSegment = adapter.isIwarp();
        this.queue = queue;
        this.function = function;
        this.namesSlots = namesSlots;
        stride = RecvWr.BYTES + queue.maxSegments() * Sge.BYTES;
        scratch = Arena.ofAuto().allocate(BATCH * stride + Long.BYTES, Long.BYTES);
    }

    /** Returns an error number, or 0. */
    int post(long target, long tag, long first, long end) {
        int error = 0;
        for (long start = first; start < end && error == 0; start += BATCH) {
            long count = Math.min(BATCH, end - start);
            for (int index = 0; index < count; index++) {
                long wr = scratch.address() + index * stride;
                WorkRequest request = queue.at(start + index);
                RecvWr.WR_ID.set(wr, tag | Integer.toUnsignedLong(namesSlots ? request.slot() : (int) (start + index)));
                RecvWr.NEXT.set(wr, index + 1 == count ? 0 : wr + stride);
                scatter(wr, request);
            }
            error = Downcalls.fast(function, target, scratch.address(), scratch.address() + BATCH * stride);
        }
        return error;
    }

    private void scatter(long wr, WorkRequest request) {
        long list = wr + RecvWr.BYTES;
        int count = 0;
        for (int segment = 0; segment < request.segmentCount(); segment++) {
            boolean wanted = request.length(segment) > 0 || (needsSegment && request.length() == 0 && count == 0);
            if (wanted && request.region(segment) instanceof NativeRegion region) {
                long sge = list + count++ * Sge.BYTES;
                Sge.ADDR.set(sge, region.address + request.offset(segment));
                // No message is longer.
                Sge.LENGTH.set(sge, (int) Math.min(request.length(segment), 1L << 31));
                Sge.LKEY.set(sge, region.localKey);
            }
        }
        if (needsSegment && count == 0) {
            // A receive without a buffer. Nothing lands in it, so its key is never used.
            Sge.ADDR.set(list, 0);
            Sge.LENGTH.set(list, 0);
            Sge.LKEY.set(list, 0);
            count = 1;
        }
        RecvWr.SG_LIST.set(wr, list);
        RecvWr.NUM_SGE.set(wr, count);
    }

    /** Records a receive that succeeded. */
    static void complete(WorkRequest request, long completion, NativeQueuePair queuePair) {
        int flags = Wc.WC_FLAGS.get(completion);
        Opcode opcode = Opcode.RECEIVE;
        int value = 0;
        if ((flags & IBV_WC_WITH_IMM) != 0) {
            boolean written = Wc.OPCODE.get(completion) == IBV_WC_RECV_RDMA_WITH_IMM;
            opcode = written ? Opcode.RECEIVE_WRITE_WITH_IMMEDIATE : Opcode.RECEIVE_WITH_IMMEDIATE;
            value = Integer.reverseBytes(Wc.IMM_DATA.get(completion));
        } else if ((flags & queuePair.device.adapter.driver().invalidationFlags()) != 0) {
            opcode = Opcode.RECEIVE_WITH_INVALIDATE;
            value = Wc.INVALIDATED_RKEY.get(completion);
            queuePair.domain.onInvalidated(value);
        }
        request.setRemoteQueuePair(Wc.SRC_QP.get(completion));
        request.complete(
                queuePair.events, opcode, Status.SUCCESS, Integer.toUnsignedLong(Wc.BYTE_LEN.get(completion)), value);
    }
}
