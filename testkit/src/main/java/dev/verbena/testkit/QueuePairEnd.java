package dev.verbena.testkit;

import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/** A bare queue pair in its device's default domain, with a completion queue of its own and no receives posted. */
public final class QueuePairEnd {
    private static final int COMPLETIONS = 4096;

    private final CompletionQueue completions;
    private final QueuePair queuePair;
    private final List<Region> regions = new ArrayList<>();

    QueuePairEnd(Device device, UnaryOperator<QueuePairOptions> shape) throws RdmaException {
        completions = device.createCompletionQueue(COMPLETIONS);
        try {
            queuePair = device.defaultDomain().createQueuePair(shape.apply(QueuePairOptions.reliable(completions)));
        } catch (RdmaException | RuntimeException e) {
            completions.close();
            throw e;
        }
    }

    public QueuePair queuePair() {
        return queuePair;
    }

    /** Returns where both queues report. It holds 4,096 completions. */
    public CompletionQueue completions() {
        return completions;
    }

    /** Allocates a region that closes after the queue pair, so that a test may end with work still posted. */
    public synchronized Region allocate(long length) throws RdmaException {
        regions.add(queuePair.domain().allocate(length));
        return regions.getLast();
    }

    synchronized void close() {
        queuePair.close();
        completions.close();
        regions.forEach(Region::close);
    }
}
