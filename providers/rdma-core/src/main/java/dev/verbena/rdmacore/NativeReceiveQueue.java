package dev.verbena.rdmacore;

import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;

/** A queue pair's own receive queue. */
final class NativeReceiveQueue extends NativeWorkQueue {
    private final ReceivePoster poster;

    NativeReceiveQueue(NativeQueuePair queuePair, WorkQueue queue, NativeCompletionQueue completions) {
        super(queuePair, queue, completions);
        poster = new ReceivePoster(queuePair.device.adapter, queue, queuePair.device.operations.postReceive, false);
    }

    @Override
    int post(long first, long end) {
        return poster.post(target, tag, first, end);
    }

    @Override
    void onSuccess(long sequence, long completion) {
        // One that comes behind a failure is flushed.
        if (sequence == completed) {
            WorkRequest request = queue.at(completed++);
            ReceivePoster.complete(request, completion, queuePair);
            queuePair.early.add(request);
        }
    }
}
