package dev.verbena;

import java.util.concurrent.atomic.AtomicLong;

/**
 * What the objects of all devices may take of the heap. One too many is refused here, because an {@link OutOfMemoryError} names no
 * cause, and may strike any thread.
 */
final class HeapShare {
    // Upper estimates with compressed references, a software provider's part included.
    static final long OBJECT = 512;
    static final long QUEUE_PAIR = 3584;
    static final long REQUEST = 132;
    static final long SEGMENT = 24;
    static final long COMPLETION = 4;

    private static final long HEAP = Runtime.getRuntime().maxMemory();
    private static final long FOR_ALL = HEAP / 3 * 2;

    /** Queues stop sooner, so that the connections which exist can still register and share memory. */
    private static final long FOR_QUEUES = HEAP / 5 * 3;

    private static final AtomicLong TAKEN = new AtomicLong();

    private HeapShare() {}

    /** Takes the room for one object. {@code queueBytes} is what its queues need, if it has any. */
    static void take(long queueBytes) throws RdmaException {
        long needed = OBJECT + queueBytes;
        long allowed = queueBytes > 0 ? FOR_QUEUES : FOR_ALL;
        long before = TAKEN.getAndUpdate(taken -> taken + needed > allowed ? taken : taken + needed);
        if (before + needed > allowed) {
            throw new RdmaException(
                    Reason.OUT_OF_RESOURCES,
                    "the heap has no room for " + Math.ceilDiv(needed, 1024)
                            + " KiB more: queues, regions and grants hold "
                            + (before >> 20) + " of the " + (allowed >> 20)
                            + " MiB that they may; close some, use shorter queues, or raise -Xmx");
        }
    }

    static void giveBack(long queueBytes) {
        TAKEN.addAndGet(-OBJECT - queueBytes);
    }
}
