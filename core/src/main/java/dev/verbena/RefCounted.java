package dev.verbena;

import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** A resource that counts the posted requests that refer to it, and refuses to close while there are any. Any thread may retain and release it. */
abstract class RefCounted extends Resource {
    private static final int CLOSED = Integer.MIN_VALUE;

    final ProtectionDomain domain;

    /** The requests that refer to this. Negative once it is closed. */
    private final AtomicInteger requests = new AtomicInteger();

    RefCounted(ProtectionDomain domain, @Nullable Resource alsoUsed) {
        super(domain.device, domain, alsoUsed);
        this.domain = domain;
    }

    final void retain() {
        if (requests.getAndIncrement() < 0) {
            requests.getAndDecrement();
            onUsedAfterClose();
            throw new IllegalStateException(this + " is closed");
        }
    }

    final void release() {
        if (requests.decrementAndGet() == 0) {
            retryDeferredClose();
        }
    }

    /** Returns whether this is open, and no request refers to it. */
    final boolean isIdle() {
        return requests.get() == 0;
    }

    /** If no request refers to this, keeps new ones out, and returns true. The caller then closes this. */
    final boolean tryBeginClose() {
        return requests.compareAndSet(0, CLOSED);
    }

    @Override
    final void beginClose() {
        int outstanding = requests.compareAndExchange(0, CLOSED);
        if (outstanding <= 0) {
            return;
        }
        if (!device.isClosed()) {
            throw new IllegalStateException(
                    "cannot close " + this + " while " + outstanding
                            + " posted request(s) refer to it; poll their completions, close their queue pair first, or use closeLater()");
        }
        // Every queue is closed by now. What is left is a post that is about to be refused.
        requests.getAndAdd(CLOSED);
    }
}
