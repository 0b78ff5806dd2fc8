package dev.verbena;

import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import org.jspecify.annotations.Nullable;

/**
 * One scatter/gather element of a {@link Request}, and its hold on a region. A request is its own first segment, because with many connections
 * each further object costs a cache miss.
 */
class Segment {
    private static final AtomicReferenceFieldUpdater<Segment, @Nullable RefCounted> HELD =
            AtomicReferenceFieldUpdater.newUpdater(Segment.class, RefCounted.class, "held");

    MemorySegment memory = MemorySegment.NULL;
    long offset;
    long bytes;

    /** Written only by {@link #hold} and {@link #release}. */
    volatile @Nullable RefCounted held;

    final void hold(RefCounted resource) {
        resource.retain();
        HELD.lazySet(this, resource);
    }

    /** Any thread may call it, and only the first call releases. */
    final void release() {
        RefCounted resource = HELD.getAndSet(this, null);
        if (resource != null) {
            resource.release();
        }
    }
}
