package dev.verbena;

import java.util.concurrent.atomic.AtomicLong;

/**
 * What the objects of all devices may take of the heap. One too many is refused here, because an {@link OutOfMemoryError} names no
 * cause, and may strike any thread. The sizes are estimates, a software provider's part included.
 */
final class HeapShare {
    static final long QUEUE_PAIR = 3584;

    private static final long OBJECT = 512;
    private static final long REQUEST = 108;
    private static final long SEGMENT = 48;

    /** Twice a reference, because G1 may give a large array twice its size. */
    private static final long COMPLETION = 8;

    // The guard's stack traces, and its copies of what is posted.
    private static final long GUARDED_OBJECT = 3072;
    private static final long GUARDED_RECEIVE = 2048;
    private static final long GUARDED_SEND = 256;

    private static final long HEAP = Runtime.getRuntime().maxMemory();
    private static final long FOR_ALL = HEAP / 3 * 2;

    /** Queues stop sooner, so that the connections which exist can still register and share memory. */
    private static final long FOR_QUEUES = HEAP / 5 * 3;

    private static final AtomicLong TAKEN = new AtomicLong();

    private final boolean isGuarded;

    HeapShare(Guard guard) {
        isGuarded = guard.isOn();
    }

    long ofSends(int depth, int segments, int inlineSize) {
        return depth * (REQUEST + segments * SEGMENT + inlineSize + (isGuarded ? GUARDED_SEND : 0));
    }

    long ofReceives(int depth, int segments) {
        return depth * (REQUEST + segments * SEGMENT + (isGuarded ? GUARDED_RECEIVE : 0));
    }

    long ofCompletions(int depth) {
        return Long.highestOneBit(2L * depth - 1) * COMPLETION;
    }

    /** Takes the room for one object, and returns how much that is. {@code queueBytes} is what its queues need, if it has any. */
    long take(long queueBytes) throws RdmaException {
        return take(OBJECT + (isGuarded ? GUARDED_OBJECT : 0) + queueBytes, queueBytes > 0);
    }

    /** Takes the room by which a queue grows. */
    void takeMore(long queueBytes) throws RdmaException {
        take(queueBytes, true);
    }

    private static long take(long needed, boolean forQueues) throws RdmaException {
        long allowed = forQueues ? FOR_QUEUES : FOR_ALL;
        long before = TAKEN.getAndUpdate(taken -> taken + needed > allowed ? taken : taken + needed);
        if (before + needed > allowed) {
            throw new RdmaException(
                    Reason.OUT_OF_RESOURCES,
                    "the heap has no room for " + Math.ceilDiv(needed, 1024)
                            + " KiB more: queues, regions and grants hold "
                            + (before >> 20) + " MiB, and " + (forQueues ? "queues" : "all") + " stop at "
                            + (allowed >> 20)
                            + " MiB; close some, use shorter queues, or raise -Xmx");
        }
        return needed;
    }

    void giveBack(long bytes) {
        TAKEN.addAndGet(-bytes);
    }
}
