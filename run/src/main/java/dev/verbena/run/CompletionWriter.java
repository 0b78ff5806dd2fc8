package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_COMP_SWAP;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_FETCH_ADD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_GRH;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_LOC_LEN_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_LOC_PROT_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_LOC_QP_OP_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_MW_BIND_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_RDMA_READ;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_RDMA_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_RECV;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_RECV_RDMA_WITH_IMM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_REM_ACCESS_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_REM_INV_REQ_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_REM_OP_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_RETRY_EXC_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_RNR_RETRY_EXC_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_SEND;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_SUCCESS;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_WITH_IMM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_WITH_INV;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_WR_FLUSH_ERR;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.util.Objects.requireNonNull;

import dev.verbena.CompletionHandler;
import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.Status;
import dev.verbena.rdmacore.ffi.VerbsStructs.Wc;
import dev.verbena.run.guard.Check;
import dev.verbena.run.guard.MemoryWatch;
import dev.verbena.run.guard.Mistake;
import org.jspecify.annotations.Nullable;

/** Writes completions to an array of {@code struct ibv_wc}. One thread at a time uses it. */
final class CompletionWriter implements CompletionHandler {
    private final RunFaults faults;
    private final @Nullable MemoryWatch watch;
    private long next;

    CompletionWriter(Adapter adapter) {
        faults = adapter.faults;
        watch = adapter.guard == null ? null : adapter.guard.memory();
    }

    CompletionWriter to(long array) {
        next = array;
        return this;
    }

    @Override
    public void onCompletion(QueuePair queuePair, long id, Opcode opcode, Status status, long length, int immediate) {
        write(queuePair, id, opcode, status, length, immediate, 0);
    }

    @Override
    public void onDatagram(QueuePair queuePair, long id, Opcode opcode, long length, int immediate, int sender) {
        Wc.SRC_QP.set(write(queuePair, id, opcode, Status.SUCCESS, length, immediate, IBV_WC_GRH), sender);
    }

    private long write(QueuePair queuePair, long id, Opcode opcode, Status status, long length, int value, int flags) {
        long wc = next;
        next += Wc.BYTES;
        for (long at = 0; at < Wc.BYTES; at += Long.BYTES) {
            MEMORY.set(JAVA_LONG_UNALIGNED, wc + at, 0);
        }
        Wc.WR_ID.set(wc, watch == null ? id : tell(watch, queuePair, id, opcode, status, length));
        Wc.STATUS.set(wc, codeOf(status));
        Wc.OPCODE.set(wc, codeOf(queuePair, opcode, status));
        Wc.BYTE_LEN.set(wc, (int) length);
        Wc.QP_NUM.set(wc, queuePair.number());
        if (opcode == Opcode.RECEIVE_WITH_INVALIDATE) {
            Wc.INVALIDATED_RKEY.set(wc, value);
            flags |= IBV_WC_WITH_INV;
        } else if (opcode == Opcode.RECEIVE_WITH_IMMEDIATE || opcode == Opcode.RECEIVE_WRITE_WITH_IMMEDIATE) {
            // It is in network byte order.
            Wc.IMM_DATA.set(wc, Integer.reverseBytes(value));
            flags |= IBV_WC_WITH_IMM;
        }
        Wc.WC_FLAGS.set(wc, flags);
        return wc;
    }

    /** Returns the program's own ID. */
    private long tell(MemoryWatch guard, QueuePair queuePair, long id, Opcode opcode, Status status, long length) {
        boolean isFilled = status == Status.SUCCESS && opcode != Opcode.RECEIVE_WRITE_WITH_IMMEDIATE;
        String fix = switch (status) {
            case LOCAL_PROTECTION_ERROR -> "keep a buffer registered and mapped until its completion is polled";
            case REMOTE_ACCESS_ERROR ->
                "check that the peer's region still exists, that the request has its rkey and stays inside it, and its access flags";
            default -> null;
        };
        Mistake mistake = fix == null || faults.mayCause(status)
                ? null
                : new Mistake(
                        Check.KEY,
                        "a request of " + queuePair + " has failed: "
                                + queuePair.failure().map(Failure::message).orElse(status.name()),
                        fix);
        IbvQp qp = (IbvQp) requireNonNull(queuePair.attachment());
        return guard.onCompleted(id, isFilled ? length : -1, qp.sends.watched.requests, mistake);
    }

    private static int codeOf(Status status) {
        return switch (status) {
            case SUCCESS -> IBV_WC_SUCCESS;
            case FLUSHED -> IBV_WC_WR_FLUSH_ERR;
            case LOCAL_LENGTH_ERROR -> IBV_WC_LOC_LEN_ERR;
            case LOCAL_PROTECTION_ERROR -> IBV_WC_LOC_PROT_ERR;
            case LOCAL_OPERATION_ERROR -> IBV_WC_LOC_QP_OP_ERR;
            case WINDOW_BIND_ERROR -> IBV_WC_MW_BIND_ERR;
            case REMOTE_ACCESS_ERROR -> IBV_WC_REM_ACCESS_ERR;
            case REMOTE_INVALID_REQUEST -> IBV_WC_REM_INV_REQ_ERR;
            case REMOTE_OPERATION_ERROR -> IBV_WC_REM_OP_ERR;
            case RECEIVER_NOT_READY -> IBV_WC_RNR_RETRY_EXC_ERR;
            case RETRY_EXCEEDED -> IBV_WC_RETRY_EXC_ERR;
        };
    }

    private static int codeOf(QueuePair queuePair, Opcode opcode, Status status) {
        return switch (opcode) {
            case SEND, SEND_WITH_IMMEDIATE, SEND_WITH_INVALIDATE -> IBV_WC_SEND;
            case WRITE, WRITE_WITH_IMMEDIATE -> IBV_WC_RDMA_WRITE;
            case READ -> IBV_WC_RDMA_READ;
            case FETCH_AND_ADD -> IBV_WC_FETCH_ADD;
            case COMPARE_AND_SWAP -> IBV_WC_COMP_SWAP;
            case RECEIVE, RECEIVE_WITH_IMMEDIATE, RECEIVE_WITH_INVALIDATE -> IBV_WC_RECV;
            case RECEIVE_WRITE_WITH_IMMEDIATE -> IBV_WC_RECV_RDMA_WITH_IMM;
            // Verbs leaves the opcode of a failure undefined.
            case NOP ->
                status == Status.SUCCESS && queuePair.attachment() instanceof IbvQp qp
                        ? qp.sends.takeLocalOpcode()
                        : IBV_WC_SEND;
        };
    }
}
