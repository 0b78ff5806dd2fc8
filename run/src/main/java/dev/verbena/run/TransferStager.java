package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_INLINE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_SOLICITED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_ATOMIC_CMP_AND_SWP;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_ATOMIC_FETCH_AND_ADD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_RDMA_READ;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_RDMA_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_RDMA_WRITE_WITH_IMM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_SEND_WITH_IMM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_SEND_WITH_INV;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;

import dev.verbena.Destination;
import dev.verbena.Limit;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.rdmacore.ffi.VerbsStructs.SendWr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Sge;
import java.lang.foreign.MemorySegment;

/** Stages a {@code struct ibv_send_wr} that is a Send, a Write, a Read or an atomic on the send queue. Guarded by its {@link SendPoster}. */
final class TransferStager {
    private final IbvQp qp;
    private final SendQueue queue;
    private final ScatterGatherList list;
    private final MemorySegment inline;
    private final long maxLength;

    TransferStager(IbvQp qp, ScatterGatherList list, int inlineBytes) {
        this.qp = qp;
        this.list = list;
        queue = qp.queuePair.sendQueue();
        inline = MemorySegment.ofArray(new byte[inlineBytes]);
        maxLength = qp.type == IBV_QPT_UD
                ? qp.adapter.device.capabilities().limit(Limit.DATAGRAM_SIZE)
                : qp.adapter.limits.messageBytes;
    }

    static boolean fetches(int opcode) {
        return opcode == IBV_WR_RDMA_READ
                || opcode == IBV_WR_ATOMIC_CMP_AND_SWP
                || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
    }

    static boolean isInline(long wr, int opcode) {
        return (SendWr.SEND_FLAGS.get(wr) & IBV_SEND_INLINE) != 0 && !fetches(opcode);
    }

    private static long inlineLength(long wr) {
        long length = 0;
        for (int index = 0; index < SendWr.NUM_SGE.get(wr); index++) {
            length += ScatterGatherList.lengthOf(SendWr.SG_LIST.get(wr) + index * Sge.BYTES);
        }
        return length;
    }

    void requireInlineFits(long wr, int opcode) throws Refusal {
        if (isInline(wr, opcode) && inlineLength(wr) > inline.byteSize()) {
            throw Refusal.invalid(inlineLength(wr) + " bytes are inline, and max_inline_data is " + inline.byteSize());
        }
    }

    /** Unless the request is inline, the caller has read its elements into the list. */
    StagedSend stage(long wr, long id, int opcode, int flags) throws Refusal, LocalError {
        return addExtras(stageTransfer(wr, id, opcode), wr, opcode, flags);
    }

    private StagedSend stageTransfer(long wr, long id, int opcode) throws Refusal, LocalError {
        if (isInline(wr, opcode)) {
            return stageInline(wr, id, opcode, gather(wr));
        }
        requireLength(list.bytes());
        if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
            return stageAtomic(wr, id, opcode);
        }
        if (list.count() == 0 && opcode != IBV_WR_RDMA_READ) {
            return stageInline(wr, id, opcode, 0);
        }
        boolean isEmpty = list.count() == 0;
        Region region = isEmpty ? qp.pd.emptyRegion : list.region(0);
        long offset = isEmpty ? 0 : list.offset(0);
        long length = isEmpty ? 0 : list.length(0);
        StagedSend staged;
        if (qp.type == IBV_QPT_UD) {
            staged = queue.sendTo(id, region, offset, length, destinationOf(wr));
        } else if (opcode == IBV_WR_RDMA_READ) {
            staged = queue.read(id, region, offset, length, remoteOf(wr, list.bytes()), 0);
        } else if (isWrite(opcode)) {
            staged = queue.write(id, region, offset, length, remoteOf(wr, list.bytes()), 0);
        } else {
            staged = queue.send(id, region, offset, length);
        }
        for (int index = 1; index < list.count(); index++) {
            staged.and(list.region(index), list.offset(index), list.length(index));
        }
        return staged;
    }

    private long gather(long wr) {
        long length = 0;
        for (int index = 0; index < SendWr.NUM_SGE.get(wr); index++) {
            long element = SendWr.SG_LIST.get(wr) + index * Sge.BYTES;
            MemorySegment.copy(MEMORY, Sge.ADDR.get(element), inline, length, ScatterGatherList.lengthOf(element));
            length += ScatterGatherList.lengthOf(element);
        }
        return length;
    }

    private StagedSend stageInline(long wr, long id, int opcode, long length) throws Refusal, LocalError {
        requireLength(length);
        if (qp.type == IBV_QPT_UD) {
            return queue.sendInlineTo(id, inline, 0, length, destinationOf(wr));
        }
        return isWrite(opcode)
                ? queue.writeInline(id, inline, 0, length, remoteOf(wr, length), 0)
                : queue.sendInline(id, inline, 0, length);
    }

    private StagedSend stageAtomic(long wr, long id, int opcode) throws LocalError {
        RemoteRegion word = new RemoteRegion(SendWr.ATOMIC_ADDR.get(wr), Long.BYTES, SendWr.ATOMIC_RKEY.get(wr));
        if (list.count() == 0 || list.length(0) < Long.BYTES) {
            throw new LocalError(Status.LOCAL_LENGTH_ERROR, "an atomic needs 8 bytes for its result");
        }
        if (word.address() % Long.BYTES != 0) {
            throw new LocalError(Status.REMOTE_INVALID_REQUEST, "the remote_addr of an atomic must be a multiple of 8");
        }
        long operand = SendWr.COMPARE_ADD.get(wr);
        return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD
                ? queue.fetchAndAdd(id, list.region(0), list.offset(0), word, 0, operand)
                : queue.compareAndSwap(id, list.region(0), list.offset(0), word, 0, operand, SendWr.SWAP.get(wr));
    }

    private void requireLength(long length) throws LocalError {
        if (length > maxLength) {
            throw new LocalError(
                    Status.LOCAL_LENGTH_ERROR, "it has " + length + " bytes, and a message takes " + maxLength);
        }
    }

    private static boolean isWrite(int opcode) {
        return opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    }

    private static RemoteRegion remoteOf(long wr, long length) {
        return new RemoteRegion(SendWr.REMOTE_ADDR.get(wr), length, SendWr.RKEY.get(wr));
    }

    private Destination destinationOf(long wr) throws Refusal, LocalError {
        IbvAh ah = qp.adapter.ahs.get(SendWr.AH.get(wr));
        if (!ah.pd.equals(qp.pd)) {
            throw new LocalError(Status.LOCAL_OPERATION_ERROR, "its address handle is in another protection domain");
        }
        return new Destination(
                ah.handle, SendWr.REMOTE_QPN.get(wr) & Destination.MULTICAST, SendWr.REMOTE_QKEY.get(wr));
    }

    private static StagedSend addExtras(StagedSend staged, long wr, int opcode, int flags) {
        if (opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
            // It is in network byte order.
            staged.withImmediate(Integer.reverseBytes(SendWr.IMM_DATA.get(wr)));
        } else if (opcode == IBV_WR_SEND_WITH_INV) {
            staged.invalidating(new RemoteRegion(0, 0, SendWr.INVALIDATE_RKEY.get(wr)));
        }
        boolean takesReceive = opcode != IBV_WR_RDMA_WRITE && !fetches(opcode);
        return takesReceive && (flags & IBV_SEND_SOLICITED) != 0 ? staged.solicited() : staged;
    }
}
