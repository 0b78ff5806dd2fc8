package dev.verbena.ipoib.link;

import static java.util.Objects.requireNonNull;

import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.RdmaException;
import dev.verbena.ReceiveQueue;
import dev.verbena.Region;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A ring of posted receive buffers, and their completion queue. A work request's id is the offset of its buffer. */
final class ReceiveRing {
    final CompletionQueue completions;
    final MemorySegment memory;
    private final Region region;
    private final int size;
    private @Nullable ReceiveQueue queue;

    ReceiveRing(LinkEngine link, int count, int size) throws RdmaException {
        this.size = size;
        region = link.owned.add(link.domain.allocate((long) count * size));
        completions = link.owned.add(link.device.createCompletionQueue(count));
        memory = region.segment();
    }

    void postAllOn(ReceiveQueue receives) {
        queue = receives;
        for (long at = 0; at < region.length(); at += size) {
            post(at);
        }
        receives.flush();
    }

    void post(long at) {
        requireNonNull(queue).receive(at, region, at, size);
    }

    int poll(CompletionHandler handler, int budget) {
        try {
            return completions.poll(handler, budget);
        } finally {
            requireNonNull(queue).flush();
        }
    }

    void handOver() {
        completions.handOver();
        requireNonNull(queue).handOver();
    }
}
