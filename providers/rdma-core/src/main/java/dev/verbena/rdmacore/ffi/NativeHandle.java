package dev.verbena.rdmacore.ffi;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;

/**
 * A reference-counted native object. It retains its parents, so it is destroyed only after its owner and all its
 * children have released it. Thread-safe.
 */
public final class NativeHandle {
    public final long address;

    private final LongConsumer destroy;
    private final List<NativeHandle> parents;
    private final AtomicInteger references = new AtomicInteger(1);

    public NativeHandle(long address, LongConsumer destroy, NativeHandle... parents) {
        this.address = address;
        this.destroy = destroy;
        this.parents = List.of(parents);
        this.parents.forEach(NativeHandle::retain);
    }

    /** The caller must already hold a reference. */
    public NativeHandle retain() {
        references.getAndIncrement();
        return this;
    }

    public void release() {
        if (references.decrementAndGet() == 0) {
            // A failure means that the device is gone, and the kernel has destroyed the object.
            destroy.accept(address);
            parents.forEach(NativeHandle::release);
        }
    }
}
