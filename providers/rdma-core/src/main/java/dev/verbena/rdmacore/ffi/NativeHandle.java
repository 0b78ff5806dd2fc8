package dev.verbena.rdmacore.ffi;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;

/**
 * A reference-counted native object. It retains its parents, so it is destroyed only after its owner and all its
 * children have closed it. Thread-safe, except that only its owner may call {@link #keep}.
 */
public final class NativeHandle implements AutoCloseable {
    public final long address;

    private final LongConsumer destroy;
    private final List<NativeHandle> parents = new ArrayList<>(2);
    private final AtomicInteger references = new AtomicInteger(1);

    public NativeHandle(long address, LongConsumer destroy, NativeHandle... parents) {
        this.address = address;
        this.destroy = destroy;
        List.of(parents).forEach(this::keep);
    }

    /** Adds a parent. */
    public void keep(NativeHandle parent) {
        parents.add(parent.retain());
    }

    /** The caller must already hold a reference. */
    public NativeHandle retain() {
        references.getAndIncrement();
        return this;
    }

    /** Drops one reference. */
    @Override
    public void close() {
        if (references.decrementAndGet() == 0) {
            // A failure means that the device is gone, and the kernel has destroyed the object.
            destroy.accept(address);
            parents.reversed().forEach(NativeHandle::close);
        }
    }
}
