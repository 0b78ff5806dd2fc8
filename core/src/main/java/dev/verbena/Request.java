package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.RegionDriver;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/** One slot of a {@link RequestRing}, reused for request after request. */
final class Request implements WorkRequest {
    private static final VarHandle IN_USE = findInUse();

    private final RequestRing ring;
    private final int slot;

    /** Where this slot's segments start in the ring's arrays. */
    final int base;

    long sequence;
    long id;
    Opcode opcode = Opcode.RECEIVE;
    boolean signalled;
    boolean fenced;
    boolean solicited;
    boolean inline;
    long length;
    int segmentCount;
    long remoteAddress;
    int remoteKey;
    int immediate;
    long operand;
    long expected;
    int remoteQueuePair;
    Status status = Status.SUCCESS;

    @Nullable
    AddressHandleDriver addressHandle;

    /** Set from staging until the completion is polled, which may be on another thread. */
    @SuppressWarnings("UnusedVariable") // IN_USE reads it.
    private boolean inUse;

    private @Nullable QueuePair completedOn;

    Request(RequestRing ring, int slot, int base) {
        this.ring = ring;
        this.slot = slot;
        this.base = base;
    }

    private static VarHandle findInUse() {
        try {
            return MethodHandles.lookup().findVarHandle(Request.class, "inUse", boolean.class);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.getMessage(), e);
        }
    }

    /** Takes this slot if it is free. Only the queue's owner does. */
    boolean take() {
        if ((boolean) IN_USE.getAcquire(this)) {
            return false;
        }
        inUse = true;
        return true;
    }

    void giveBack() {
        IN_USE.setRelease(this, false);
    }

    /** Frees this slot, then tells the handler. Returns false if there is nothing to tell. */
    boolean deliverTo(CompletionHandler handler) {
        // The slot may be reused as soon as it is retired.
        QueuePair queuePair = requireNonNull(completedOn);
        long id = this.id;
        Opcode opcode = this.opcode;
        Status status = this.status;
        long length = this.length;
        int immediate = this.immediate;
        int sender = remoteQueuePair;
        completedOn = null;
        boolean reported = signalled || status != Status.SUCCESS;
        if (!ring.retire(this, queuePair.completionCounters) || !reported) {
            return false;
        }
        if (queuePair.type() == QueuePairType.DATAGRAM && opcode.isReceive() && status == Status.SUCCESS) {
            handler.onDatagram(queuePair, id, opcode, length, immediate, sender);
        } else {
            handler.onCompletion(queuePair, id, opcode, status, length, immediate);
        }
        return true;
    }

    @Override
    public void complete(QueuePairDriver.Events queuePair, Opcode opcode, Status status, long length, int immediate) {
        this.completedOn = ((QueuePairStateMachine) queuePair).queuePair;
        this.opcode = opcode;
        this.status = status;
        this.length = status == Status.SUCCESS ? length : 0;
        this.immediate = immediate;
    }

    @Override
    public void setRemoteQueuePair(int number) {
        remoteQueuePair = number;
    }

    @Override
    public int slot() {
        return slot;
    }

    @Override
    public boolean isAbandoned() {
        return ring.isClosed();
    }

    @Override
    public Opcode opcode() {
        return opcode;
    }

    @Override
    public boolean isSignalled() {
        return signalled;
    }

    @Override
    public boolean isFenced() {
        return fenced;
    }

    @Override
    public boolean isSolicited() {
        return solicited;
    }

    @Override
    public long length() {
        return length;
    }

    @Override
    public int segmentCount() {
        return segmentCount;
    }

    @Override
    public MemorySegment memory(int segment) {
        return ring.memories[base + segment];
    }

    @Override
    public @Nullable RegionDriver region(int segment) {
        return inline ? null : ring.region(base + segment).driver;
    }

    @Override
    public long offset(int segment) {
        return ring.offsets[base + segment];
    }

    @Override
    public long length(int segment) {
        return ring.lengths[base + segment];
    }

    @Override
    public long remoteAddress() {
        return remoteAddress;
    }

    @Override
    public int remoteKey() {
        return remoteKey;
    }

    @Override
    public int immediate() {
        return immediate;
    }

    @Override
    public long operand() {
        return operand;
    }

    @Override
    public long expected() {
        return expected;
    }

    @Override
    public @Nullable AddressHandleDriver addressHandle() {
        return addressHandle;
    }

    @Override
    public int remoteQueuePair() {
        return remoteQueuePair;
    }
}
