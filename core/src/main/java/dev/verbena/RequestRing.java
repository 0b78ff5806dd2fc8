package dev.verbena;

import dev.verbena.guard.Owner;
import dev.verbena.internal.Checks;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLongFieldUpdater;
import org.jspecify.annotations.Nullable;

/**
 * The requests of one send or receive queue, and the holds that they have on their regions.
 *
 * <p>The queue's owner stages and publishes; whoever polls a completion retires; any thread may close. Whichever of them
 * comes first releases a {@link Segment}'s hold.
 */
final class RequestRing implements WorkQueue {
    private static final AtomicLongFieldUpdater<RequestRing> RETIRED =
            AtomicLongFieldUpdater.newUpdater(RequestRing.class, "retired");
    private static final AtomicLongFieldUpdater<RequestRing> PUBLISHED =
            AtomicLongFieldUpdater.newUpdater(RequestRing.class, "published");

    private final MemorySegment inlineData;
    private final String name;
    private final ProtectionDomain domain;
    private final boolean retiresInOrder;

    /** Whether several completion queues, and so several threads, may retire its requests. */
    private final boolean isShared;

    private final int maxSegments;
    private final int inlineSize;
    private final long maxLength;
    private final Request[] slots;

    /** Sequence number to request. It differs from {@link #slots} when a shared queue completes out of order. */
    private final Request[] order;

    // Null while the guard is off. The owner is also null on a queue that is exempt.
    private final @Nullable RingGuard guard;
    private final @Nullable Owner owner;
    private volatile long retired;
    private volatile long published;
    private volatile boolean closed;
    private long staged;
    private int nextSlot;

    /** How far {@link #endsInUnsignalledRun} has looked, and the last signalled request that it found. */
    private long inspected;

    private long lastSignalled = -1;

    RequestRing(
            Resource holder,
            ProtectionDomain domain,
            boolean sends,
            int depth,
            int segments,
            int inlineSize,
            long maxLength) {
        this.name = sends ? "the send queue" : "the receive queue";
        this.domain = domain;
        this.retiresInOrder = sends;
        isShared = holder instanceof SharedReceiveQueue;
        this.maxSegments = segments;
        this.inlineSize = inlineSize;
        this.maxLength = maxLength;
        inlineData = MemorySegment.ofArray(new byte[depth * inlineSize]);
        slots = new Request[depth];
        Arrays.setAll(slots, slot -> new Request(this, slot, segments));
        order = Arrays.copyOf(slots, Integer.highestOneBit(2 * depth - 1));
        Guard deviceGuard = domain.device.guard();
        owner = deviceGuard.newOwner(() -> holder instanceof QueuePair ? name + " of " + holder : "the " + holder);
        guard = deviceGuard.isOn() ? new RingGuard(this, deviceGuard, owner) : null;
    }

    static RequestRing forReceives(Resource holder, ProtectionDomain domain, int depth, int segments) {
        return new RequestRing(holder, domain, false, depth, segments, 0, Long.MAX_VALUE);
    }

    void handOver() {
        if (owner != null) {
            owner.handOver();
        }
    }

    /** Returns false, with a report, if the guard finds that another thread owns the queue. */
    boolean mayClose() {
        return owner == null || owner.close();
    }

    int available() {
        return slots.length - (int) (staged - retired);
    }

    int unpublished() {
        return (int) (staged - published);
    }

    /** Stages a request that has no segments yet. */
    Request stage(long id, Opcode opcode) {
        requireOpen();
        if (guard != null) {
            guard.onStage();
        }
        if (available() == 0) {
            throw new LimitExceededException(
                    Limit.QUEUE_DEPTH, slots.length + 1L, slots.length, name, "poll completions until available() > 0");
        }
        Request request;
        do {
            request = slots[nextSlot];
            nextSlot = nextSlot + 1 == slots.length ? 0 : nextSlot + 1;
        } while (!request.take());
        request.sequence = staged;
        request.id = id;
        request.opcode = opcode;
        request.status = Status.SUCCESS;
        request.signalled = true;
        request.fenced = false;
        request.solicited = false;
        request.inline = false;
        request.length = 0;
        request.segmentCount = 0;
        request.immediate = 0;
        order[index(staged++)] = request;
        return request;
    }

    /** Returns the newest request, which may be changed until it is published. */
    Request newest() {
        if (unpublished() == 0) {
            throw new IllegalStateException("no request is staged; a request cannot be changed after flush()");
        }
        return order[index(staged - 1)];
    }

    /** Takes back the newest request because of {@code refusal}, so that no half-made request is ever sent. */
    RuntimeException withdraw(RuntimeException refusal) {
        Request request = newest();
        free(request);
        nextSlot = request.slot();
        staged--;
        // The request before it is the newest again, and may change.
        inspected = 0;
        lastSignalled = -1;
        return refusal;
    }

    /** Withdraws the newest request unless the device has a feature. */
    void require(Feature feature) {
        try {
            domain.device.capabilities().require(feature);
        } catch (UnsupportedFeatureException e) {
            throw withdraw(e);
        }
    }

    /** Makes the newest request fail when its turn comes. */
    void setFault(Status status) {
        Request request = newest();
        require(Feature.LOCAL_REQUESTS);
        if (status == null || status == Status.SUCCESS) {
            throw withdraw(new IllegalArgumentException("a request cannot fail with " + status));
        }
        request.status = status;
    }

    void addSegment(Request request, Region region, long offset, long length, boolean written) {
        try {
            if (request.inline) {
                throw new IllegalStateException("an inline request has one piece of data, and no segments");
            }
            if (request.segmentCount == maxSegments) {
                throw new LimitExceededException(
                        Limit.SEGMENTS, maxSegments + 1L, maxSegments, name, "create it with more segments");
            }
            Checks.range("region", offset, length, region.length());
            region.requireIn(domain);
            if (written) {
                region.requireWritable();
            }
            setLength(request, request.length + length);
            Segment segment = request.segment(request.segmentCount++);
            segment.memory = region.memory;
            segment.offset = offset;
            segment.bytes = length;
            segment.hold(region);
            requireOpen();
        } catch (RuntimeException e) {
            throw withdraw(e);
        }
    }

    void copyInline(Request request, MemorySegment source, long offset, long length) {
        try {
            Checks.range("segment", offset, length, source.byteSize());
            if (length > inlineSize) {
                throw new LimitExceededException(
                        Limit.INLINE_SIZE, length, inlineSize, name, "post from a region, or raise the inline size");
            }
            setLength(request, length);
            request.inline = true;
            request.memory = inlineData;
            request.offset = (long) request.slot() * inlineSize;
            request.bytes = length;
            MemorySegment.copy(source, offset, inlineData, request.offset, length);
            request.segmentCount = 1;
        } catch (RuntimeException e) {
            throw withdraw(e);
        }
    }

    void setPath(Request request, AddressHandle path) {
        try {
            if (!path.domain.equals(domain)) {
                throw new IllegalArgumentException(path + " belongs to another protection domain than the queue");
            }
            request.setPath(path);
            requireOpen();
        } catch (RuntimeException e) {
            throw withdraw(e);
        }
    }

    private void setLength(Request request, long length) {
        if (length > maxLength) {
            Limit limit = request.addressHandle == null ? Limit.MESSAGE_SIZE : Limit.DATAGRAM_SIZE;
            throw new LimitExceededException(limit, length, maxLength, name, "split the data into several requests");
        }
        request.length = length;
    }

    /** Makes the staged requests visible to the provider, and returns how many there were. */
    int publish() {
        int count = unpublished();
        if (count > 0) {
            requireOpen();
            if (guard != null) {
                guard.onPublish(published, staged, retired);
            }
            PUBLISHED.lazySet(this, staged);
        }
        return count;
    }

    /** Frees a completed request, and the unsignalled sends before it. Returns false if the queue is closed. */
    boolean retire(Request request, CompletionCounters completionCounters) {
        if (closed) {
            return false;
        }
        if (retiresInOrder) {
            long last = request.sequence;
            for (long sequence = retired; sequence <= last; sequence++) {
                finish(order[index(sequence)], completionCounters);
            }
            RETIRED.lazySet(this, last + 1);
        } else {
            finish(request, completionCounters);
            if (isShared) {
                RETIRED.getAndIncrement(this);
            } else {
                RETIRED.lazySet(this, retired + 1);
            }
        }
        return true;
    }

    private void finish(Request request, CompletionCounters completionCounters) {
        completionCounters.count(request.opcode, request.status, request.length);
        if (guard != null) {
            guard.onRetire(request);
        }
        free(request);
    }

    private void free(Request request) {
        request.releaseAll(request.segmentCount);
        request.addressHandle = null;
        request.giveBack();
    }

    /** Returns whether the {@code count} requests before the newest are outstanding and all unsignalled. */
    boolean endsInUnsignalledRun(int count) {
        long oldest = staged - 1 - count;
        if (oldest < retired) {
            return false;
        }
        // Each request is looked at once: only the newest can still change.
        for (inspected = Math.max(inspected, oldest); inspected < staged - 1; inspected++) {
            lastSignalled = order[index(inspected)].signalled ? inspected : lastSignalled;
        }
        return lastSignalled < oldest;
    }

    /** Lets go of everything. The provider has stopped using the queue. */
    void close() {
        closed = true;
        for (Request request : slots) {
            request.releaseAll(maxSegments);
        }
    }

    private void requireOpen() {
        if (closed) {
            // A close on another thread may have swept past a hold that was just being taken.
            close();
            throw new IllegalStateException(name + " is closed");
        }
    }

    boolean isClosed() {
        return closed;
    }

    private int index(long sequence) {
        return (int) sequence & (order.length - 1);
    }

    @Override
    public int depth() {
        return slots.length;
    }

    @Override
    public int maxSegments() {
        return maxSegments;
    }

    @Override
    public long published() {
        return published;
    }

    @Override
    public WorkRequest at(long sequence) {
        return order[index(sequence)];
    }

    @Override
    public WorkRequest inSlot(int slot) {
        return slots[slot];
    }
}
