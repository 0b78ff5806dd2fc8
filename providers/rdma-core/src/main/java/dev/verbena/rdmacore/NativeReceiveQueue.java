package dev.verbena.rdmacore;

import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;

/** A queue pair's own receive queue. */
final class NativeReceiveQueue extends NativeWorkQueue {
    private final ReceivePoster poster;

    NativeReceiveQueue(NativeQueuePair queuePair, WorkQueue queue, NativeCompletionQueue completions) {
        super(queuePair, queue, completions);
        NativeDevice device = queuePair.device;
        poster = new ReceivePoster(device.adapter, queue, Context.POST_RECV.function(device.context.address), false);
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
