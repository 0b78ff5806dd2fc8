package dev.verbena.soft;

import dev.verbena.soft.fault.FaultyNetwork;
import dev.verbena.soft.fault.VerbFault;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;

/** The send queue of a device with faults. It counts each request as the transport first sees it. Guarded by the worker's lock. */
final class CountedSends implements WorkQueue {
    private final WorkQueue queue;
    private final FaultyNetwork faults;
    private long counted;

    CountedSends(WorkQueue queue, FaultyNetwork faults) {
        this.queue = queue;
        this.faults = faults;
    }

    @Override
    public long published() {
        for (long published = queue.published(); counted < published; counted++) {
            faults.verbFaults().countRequest(VerbFault.SEND, queue.at(counted));
        }
        return counted;
    }

    @Override
    public int depth() {
        return queue.depth();
    }

    @Override
    public int maxSegments() {
        return queue.maxSegments();
    }

    @Override
    public WorkRequest at(long sequence) {
        return queue.at(sequence);
    }

    @Override
    public WorkRequest inSlot(int slot) {
        return queue.inSlot(slot);
    }
}
