package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_SUCCESS;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_WR_FLUSH_ERR;

import dev.verbena.Status;
import dev.verbena.rdmacore.ffi.ErrorMapping;
import dev.verbena.rdmacore.ffi.VerbsStructs.Wc;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;

/**
 * One work queue of a queue pair, whose requests complete in order.
 *
 * <p>Drivers differ in when they flush, and some refuse work after an error. So the adapter's flush completions are
 * ignored, and this class flushes the requests itself once the queue pair has stopped.
 *
 * <p>This object's monitor guards posting, and the completion queue's monitor guards completing. A thread that needs
 * both takes the completion queue's first.
 */
abstract class NativeWorkQueue implements WorkQueueTable.CompletionSink {
    final NativeQueuePair queuePair;
    final WorkQueue queue;
    final NativeCompletionQueue completions;

    // Guarded by this.
    long tag;
    long target;
    private long posted;
    private boolean stopped = true;

    // Guarded by the completion queue.
    long completed;
    private long failedSequence = -1;
    private Status failedStatus = Status.FLUSHED;
    private boolean flushing;

    NativeWorkQueue(NativeQueuePair queuePair, WorkQueue queue, NativeCompletionQueue completions) {
        this.queuePair = queuePair;
        this.queue = queue;
        this.completions = completions;
    }

    /** Hands requests to the adapter, and returns its error number or 0. */
    abstract int post(long first, long end);

    /** Returns how far requests may be posted now. The rest wait for a later doorbell. */
    long postableEnd(long first, long end) {
        return end;
    }

    /** Reports the requests that a successful completion covers, and moves {@link #completed} past them. */
    abstract void onSuccess(long sequence, long completion);

    /** Called when the queue pair is created or reset, under the device's lock, with nothing outstanding. */
    final void start(long nativeQueuePair) {
        synchronized (completions) {
            flushing = false;
            failedSequence = -1;
            synchronized (this) {
                tag = queuePair.device.workQueues.add(this);
                target = nativeQueuePair;
                posted = completed;
                stopped = false;
            }
        }
    }

    final void onDoorbell() {
        int error = 0;
        synchronized (this) {
            if (!stopped) {
                long end = postableEnd(posted, queue.published());
                error = post(posted, end);
                posted = end;
                if (error == 0) {
                    return;
                }
                stopped = true;
            }
        }
        if (error != 0) {
            queuePair.onRefused(error);
        }
        synchronized (completions) {
            if (flushing) {
                flushRest();
            }
        }
    }

    /** After this returns, nothing more is posted. */
    final synchronized void stop() {
        stopped = true;
    }

    final synchronized boolean isStopped() {
        return stopped;
    }

    @Override
    public final void onCompletion(long completion, int index, NativeCompletionQueue source) {
        long sequence = completed + (index - (int) completed);
        int code = Wc.STATUS.get(completion);
        if (flushing || sequence < completed) {
            return;
        }
        if (code == IBV_WC_SUCCESS) {
            onSuccess(sequence, completion);
        } else if (code == IBV_WC_WR_FLUSH_ERR) {
            queuePair.onRequestFailed(null);
        } else if (failedSequence < 0) {
            failedSequence = sequence;
            failedStatus = ErrorMapping.statusOf(code);
            queuePair.onRequestFailed(ErrorMapping.ofCompletion(
                    queuePair.device.libraries, code, "a " + queue.at(sequence).opcode()));
        }
    }

    /** Completes all that is outstanding, and from now on all that is posted. */
    final void flush() {
        synchronized (completions) {
            flushing = true;
            flushRest();
        }
    }

    private void flushRest() {
        for (long published = queue.published(); completed < published; ) {
            Status status = completed == failedSequence ? failedStatus : Status.FLUSHED;
            WorkRequest request = queue.at(completed++);
            request.complete(queuePair.events, request.opcode(), status, 0, 0);
            completions.add(request, true);
        }
    }

    /** Under the device's lock. Later completions are dropped. */
    final void retire() {
        synchronized (completions) {
            queuePair.device.workQueues.remove(tag);
        }
    }
}
