package dev.verbena;

import java.util.concurrent.atomic.AtomicInteger;

/** A resource that posted work keeps open. */
abstract class Held extends Resource {
    private static final int CLOSED = Integer.MIN_VALUE;

    final ProtectionDomain domain;

    /** The requests that refer to this. Negative once it is closed. */
    private final AtomicInteger requests = new AtomicInteger();

    Held(ProtectionDomain domain) {
        super(domain.device, domain);
        this.domain = domain;
    }

    Held(ProtectionDomain domain, Resource alsoUsed) {
        super(domain.device, domain, alsoUsed);
        this.domain = domain;
    }

    final void hold() {
        if (requests.getAndIncrement() < 0) {
            requests.getAndDecrement();
            onUsedAfterClose();
            throw new IllegalStateException(this + " is closed");
        }
    }

    final void letGo() {
        if (requests.decrementAndGet() == 0) {
            retryDeferredClose();
        }
    }

    @Override
    final void beginClose() {
        int outstanding = requests.compareAndExchange(0, CLOSED);
        if (outstanding == 0) {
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
