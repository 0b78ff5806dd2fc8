package dev.verbena.rdmacore;

import dev.verbena.spi.WorkRequest;
import java.util.Queue;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * A small ring of completed requests. The polling thread takes from it without a lock, while one thread at a time fills
 * it under the completion queue's monitor.
 */
final class CompletionCache {
    private static final int SIZE = 32;

    private final @Nullable WorkRequest[] ring = new WorkRequest[SIZE];
    private final AtomicInteger taken = new AtomicInteger();
    private final AtomicInteger added = new AtomicInteger();

    void fillFrom(Queue<WorkRequest> source) {
        int end = added.getPlain();
        for (int limit = taken.getAcquire() + SIZE; end != limit && !source.isEmpty(); end++) {
            ring[end & (SIZE - 1)] = source.remove();
        }
        added.setRelease(end);
    }

    @Nullable
    WorkRequest take() {
        int first = taken.getPlain();
        if (first == added.getAcquire()) {
            return null;
        }
        WorkRequest request = ring[first & (SIZE - 1)];
        ring[first & (SIZE - 1)] = null;
        taken.setRelease(first + 1);
        return request;
    }

    int size() {
        int first = taken.getAcquire();
        return added.getAcquire() - first;
    }
}
