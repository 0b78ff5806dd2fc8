package dev.verbena.soft;

import static java.util.Objects.requireNonNull;

import dev.verbena.Attributes;
import dev.verbena.DataPath;
import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.fault.VerbFault;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import java.lang.invoke.VarHandle;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The queues of a software queue pair: hands requests to the transport, completes them in order, and flushes what is
 * left when the transport ends.
 */
public abstract class SoftQueuePair implements QueuePairDriver {
    final SoftDomain domain;

    private final SoftDevice device;
    private final SoftWorker worker;
    private final int number;
    private final Events events;
    private final WorkQueue sends;
    private final Receives receives;
    private final boolean sharesReceives;
    private final SoftCompletionQueue sendCompletions;
    private final SoftCompletionQueue receiveCompletions;
    private final LockedTask doorbell;
    private final Counters counters;
    private long sendsCompleted;
    private @Nullable WorkRequest receiveInProgress;

    /** The newest completed send, if it was not reported and so still holds its place. */
    private @Nullable WorkRequest unreported;

    private volatile boolean ended;
    private boolean closed;

    @SuppressWarnings("this-escape") // The task only keeps the reference.
    protected SoftQueuePair(SoftDevice device, SoftDomain domain, int number, QueuePairSetup setup) {
        this.device = device;
        this.domain = domain;
        this.number = number;
        worker = SoftWorker.of(setup);
        events = setup.events();
        sends = device.faults == null ? setup.sends() : new CountedSends(setup.sends(), device.faults);
        WorkQueue own = setup.receives();
        sharesReceives = own == null;
        receives = own == null ? (Receives) requireNonNull(setup.sharedReceives()) : new Receives(own, () -> {});
        sendCompletions = (SoftCompletionQueue) setup.sendCompletions();
        receiveCompletions = (SoftCompletionQueue) setup.receiveCompletions();
        counters = new Counters(false, device.link);
        doorbell = new LockedTask(this::onDoorbell);
    }

    /** More sends are published. */
    protected abstract void transmit();

    /**
     * Ends the transport. It must touch no request and no grant afterwards.
     *
     * @param orderly whether the peer should see a disconnect, and not a failure
     */
    protected abstract void stopTransport(boolean orderly);

    /** Makes a transition other than to the error state. */
    protected abstract void transition(QueuePairState target, Attributes attributes) throws RdmaException;

    /** Frees what outlasts the transport. */
    protected void onClosed() {}

    @Override
    public final int number() {
        return number;
    }

    @Override
    public final Map<String, Long> counters() {
        return counters.snapshot();
    }

    @Override
    public DataPath path() {
        return device.link == Counter.Link.STREAMS ? DataPath.TCP : DataPath.UDP;
    }

    /** Returns the worker whose lock guards this queue pair. */
    public final SoftWorker worker() {
        return worker;
    }

    /** Adds to a counter of this queue pair, and of its device. */
    public final void count(Counter counter, long amount) {
        counters.add(counter, amount);
        worker.count(counter, amount);
    }

    @Override
    public final void flushSends() {

        worker.submit(doorbell);
    }

    @Override
    public final void flushReceives() {
        VarHandle.fullFence();
        if (ended) {
            worker.submit(doorbell);
        }
    }

    private void onDoorbell() {
        if (ended) {
            flushQueues();
        } else {
            transmit();
        }
    }

    @Override
    public final void disconnect() {
        worker.locked(() -> stop(true, new Failure(Reason.DISCONNECTED, "this side disconnected")));
    }

    @Override
    public final void modify(QueuePairState target, Attributes attributes) throws RdmaException {
        worker.lock();
        try {
            if (target == QueuePairState.ERROR) {
                abort(new Failure(Reason.CLOSED, "this side moved the queue pair to the error state"));
            } else {
                device.countCall("ibv_modify_qp");
                transition(target, attributes);
                if (target == QueuePairState.RESET) {
                    ended = false;
                    attachToCompletionQueues();
                }
            }
        } finally {
            worker.unlock();
        }
    }

    @Override
    public final void close() {
        worker.locked(() -> {
            closed = true;
            stop(true, new Failure(Reason.CLOSED, "the queue pair was closed"));
            sendCompletions.detach(this);
            receiveCompletions.detach(this);
            worker.queuePairs.remove(this);
            onClosed();
        });
    }

    final void abort(Failure failure) {
        stop(false, failure);
    }

    private void stop(boolean orderly, Failure failure) {
        if (!ended) {
            // What was flushed before this call should go out, even if its doorbell is still waiting for the lock.
            if (orderly) {
                transmit();
            }
            // A request may just have failed.
            if (!ended) {
                stopTransport(orderly);
                end(failure);
            }
        }
    }

    final void attachToCompletionQueues() {
        sendCompletions.attach(this);
        receiveCompletions.attach(this);
    }

    public final boolean hasEnded() {
        return ended;
    }

    public final void established(PeerInfo peer) {
        events.onEstablished(peer);
    }

    /** See {@link Events#onCommunicationEstablished}. */
    public final void communicationEstablished() {
        events.onCommunicationEstablished();
    }

    /** Notes the status of a peer's request that this side refuses. The queue pair is about to end, with no receive to blame. */
    public final void noteRefusal(Status status) {
        if (!ended) {
            events.onRefusal(status);
        }
    }

    /** Enters the error state and flushes all work. The transport has stopped. */
    public final void end(Failure failure) {
        end(failure, null, Status.FLUSHED);
    }

    /** The same, with one request to blame, which gets {@code status}. */
    public final void end(Failure failure, @Nullable WorkRequest culprit, Status status) {
        if (ended) {
            return;
        }
        ended = true;
        events.onEnded(failure);
        for (long published = sends.published(); !closed && sendsCompleted < published; ) {
            completeSend(sends.at(sendsCompleted).equals(culprit) ? status : Status.FLUSHED);
        }
        if (unreported != null && !closed) {
            report(unreported, Status.SUCCESS);
        }
        if (receiveInProgress != null && (sharesReceives || !closed)) {
            completeReceive(Opcode.RECEIVE, receiveInProgress.equals(culprit) ? status : Status.FLUSHED, 0, 0, true);
        }
        flushQueues();
        events.onFlushed();
    }

    private void flushQueues() {
        if (closed) {
            return;
        }
        for (long published = sends.published(); sendsCompleted < published; ) {
            completeSend(Status.FLUSHED);
        }
        while (!sharesReceives && currentReceive() != null) {
            completeReceive(Opcode.RECEIVE, Status.FLUSHED, 0, 0, true);
        }
    }

    public final WorkQueue sends() {
        return sends;
    }

    /** Returns the sequence number of the oldest send that has not completed. */
    public final long sendsCompleted() {
        return sendsCompleted;
    }

    /** Completes the oldest send. */
    public final void completeSend(Status status) {
        WorkRequest request = sends.at(sendsCompleted++);
        if (request.isSignalled() || status != Status.SUCCESS) {
            report(request, status);
        } else {
            unreported = request;
        }
    }

    private void report(WorkRequest request, Status status) {
        unreported = null;
        request.complete(events, request.opcode(), status, request.length(), 0);
        sendCompletions.add(request, status != Status.SUCCESS);
    }

    /** Returns the receive that is being filled, taking the next posted one if need be, or null if there is none. */
    public final @Nullable WorkRequest currentReceive() {
        if (receiveInProgress == null) {
            receiveInProgress = receives.take();
            if (device.faults != null && receiveInProgress != null && !ended) {
                device.faults.verbFaults().countRequest(VerbFault.RECEIVE, receiveInProgress);
            }
        }
        return receiveInProgress;
    }

    /** Returns what {@link #currentReceive} would, and leaves it to the others that draw from a shared queue. */
    public final @Nullable WorkRequest peekReceive() {
        return receiveInProgress != null ? receiveInProgress : receives.peek();
    }

    /** Completes the {@link #currentReceive}. */
    public final void completeReceive(Opcode opcode, Status status, long length, int immediate, boolean solicited) {
        WorkRequest request = requireNonNull(receiveInProgress);
        receiveInProgress = null;
        request.complete(events, opcode, status, length, immediate);
        receiveCompletions.add(request, solicited);
    }

    public final @Nullable SoftGrant findGrant(int key) {
        return device.grants.find(key);
    }
}
