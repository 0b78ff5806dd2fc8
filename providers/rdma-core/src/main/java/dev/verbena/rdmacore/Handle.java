package dev.verbena.rdmacore;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;

/** A native object, which is destroyed once its owner and all that was made from it have let go. Thread-safe. */
final class Handle {
    final long address;

    private final LongConsumer destroy;
    private final List<Handle> parents;
    private final AtomicInteger holders = new AtomicInteger(1);

    Handle(long address, LongConsumer destroy, Handle... parents) {
        this.address = address;
        this.destroy = destroy;
        this.parents = List.of(parents);
        this.parents.forEach(Handle::hold);
    }

    /** Only one who holds it already may call this. */
    Handle hold() {
        holders.getAndIncrement();
        return this;
    }

    void release() {
        if (holders.decrementAndGet() == 0) {
            // A failure means that the device is gone, and the kernel has destroyed the object.
            destroy.accept(address);
            parents.forEach(Handle::release);
        }
    }
}
