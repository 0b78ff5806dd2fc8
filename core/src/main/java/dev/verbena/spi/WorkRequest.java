package dev.verbena.spi;

import dev.verbena.Opcode;
import dev.verbena.Status;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A posted request. It is the provider's from its publication until its completion is taken. */
public interface WorkRequest {
    /** Returns a number below the queue's depth that no other outstanding request of the queue has. */
    int slot();

    /** Returns whether its queue has been closed, so that nobody will be given its completion. */
    boolean isAbandoned();

    Opcode opcode();

    /** Returns the status that the request must fail with when its turn comes, having done nothing, or else {@link Status#SUCCESS}. */
    Status fault();

    /** Sets the {@link #fault}, before the provider has begun the request. */
    void setFault(Status status);

    /** Returns whether a segment's memory must no longer be touched. See {@link RegionDriver#awaitRevoked}. */
    boolean isRevoked(int segment);

    boolean isSignalled();

    /** Returns whether earlier Reads and atomics must complete before this starts. */
    boolean isFenced();

    boolean isSolicited();

    /** Returns the sum of the segments' lengths. */
    long length();

    int segmentCount();

    /** Returns the memory that holds a segment. It is on the heap if the request is inline. */
    MemorySegment memory(int segment);

    /** Returns the registration of {@link #memory}, or null if the request is inline. */
    @Nullable
    RegionDriver region(int segment);

    long offset(int segment);

    long length(int segment);

    long remoteAddress();

    /** Returns the key of a Write, Read or atomic, the key that a Send invalidates, or a datagram's Q_Key. */
    int remoteKey();

    int immediate();

    /** Returns what an atomic adds or swaps in. */
    long operand();

    /** Returns what a compare-and-swap expects. */
    long expected();

    /** Returns the path of a datagram, or null for any other request. */
    @Nullable
    AddressHandleDriver addressHandle();

    /** Returns the queue pair that a datagram goes to. */
    int remoteQueuePair();

    /**
     * Records the outcome, before the request is handed to a completion queue.
     *
     * @param queuePair the {@link QueuePairSetup#events} of the queue pair that did the work
     * @param immediate the immediate data or invalidated key of a receive
     */
    void complete(QueuePairDriver.Events queuePair, Opcode opcode, Status status, long length, int immediate);

    /** Records which queue pair sent a received datagram. */
    void setRemoteQueuePair(int number);
}
