package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.RegionDriver;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** One slot of a {@link RequestRing}, reused for request after request. */
final class Request extends Segment implements WorkRequest {
    private static final Segment[] NONE = {};
    private static final VarHandle IN_USE = findInUse();

    private final RequestRing ring;
    private final int slot;

    private final Segment[] further;

    /** Holds the address handle. Null until the slot has its first datagram. */
    private volatile @Nullable Segment path;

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
    /** Until the request completes, this is its {@link #fault}. */
    Status status = Status.SUCCESS;

    @Nullable
    AddressHandleDriver addressHandle;

    /** Set from staging until the completion is polled, which may be on another thread. */
    @SuppressWarnings("UnusedVariable") // IN_USE reads it.
    private boolean inUse;

    private @Nullable QueuePair completedOn;

    Request(RequestRing ring, int slot, int segments) {
        this.ring = ring;
        this.slot = slot;
        further = segments == 1 ? NONE : new Segment[segments - 1];
        Arrays.setAll(further, _ -> new Segment());
    }

    Segment segment(int index) {
        return index == 0 ? this : further[index - 1];
    }

    void setPath(AddressHandle handle) {
        addressHandle = handle.driver;
        Segment holder = path;
        if (holder == null) {
            path = holder = new Segment();
        }
        holder.hold(handle);
    }

    /** Releases the address handle, and the regions of the first {@code segments} segments. */
    void releaseAll(int segments) {
        for (int index = 0; index < segments; index++) {
            segment(index).release();
        }
        Segment holder = path;
        if (holder != null) {
            holder.release();
        }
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
    public Status fault() {
        return status;
    }

    @Override
    public void setFault(Status fault) {
        status = fault;
    }

    @Override
    public boolean isRevoked(int segment) {
        return segment(segment).held instanceof Region region && region.isRevoked();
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
        return segment(segment).memory;
    }

    @Override
    public @Nullable RegionDriver region(int segment) {
        return inline ? null : ((Region) requireNonNull(segment(segment).held)).driver;
    }

    @Override
    public long offset(int segment) {
        return segment(segment).offset;
    }

    @Override
    public long length(int segment) {
        return segment(segment).bytes;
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
