package dev.verbena.cli.support;

import dev.verbena.Access;
import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.ReceiveQueue;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Resource;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import dev.verbena.Verbena;
import dev.verbena.common.Timeouts;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * A queue pair with its own protection domain, completion queue and memory regions. Only one thread may use it. Waiting
 * fails when the connection has ended, the peer has stalled or the thread is interrupted. Keep a receive posted: its
 * flush is how the end of the connection is detected.
 */
public final class RdmaEndpoint implements AutoCloseable, CompletionHandler {
    private static final int INLINE_BYTES = 16;
    private static final int POLL_LIMIT = 1024;
    private static final int IDLE_POLLS_PER_CHECK = 128;

    public final QueuePair queuePair;
    public final SendQueue sends;
    public final ReceiveQueue receives;

    private final CompletionQueue completions;
    private final List<Resource> resources = new ArrayList<>();
    private final Duration stallLimit;
    private Receiver receiver = (_, _) -> {};
    private long finished;
    private boolean ended;
    private long idlePolls;
    private long idleSince;

    public RdmaEndpoint(Device device, int sendDepth, int receiveDepth, Duration stallLimit) throws RdmaException {
        this.stallLimit = stallLimit;
        try {
            ProtectionDomain domain = device.createProtectionDomain();
            resources.add(domain);
            completions = device.nextWorker().createCompletionQueue(sendDepth + receiveDepth);
            resources.add(completions);
            queuePair = domain.createQueuePair(QueuePairOptions.reliable(completions)
                    .withDepths(sendDepth, receiveDepth)
                    .withInlineSize(INLINE_BYTES));
        } catch (RdmaException | RuntimeException e) {
            resources.reversed().forEach(Resource::close);
            throw e;
        }
        sends = queuePair.sendQueue();
        receives = queuePair.receiveQueue();
    }

    /** Returns how long a peer may do nothing. */
    public static Duration stallLimit() {
        return Duration.ofMillis(
                Math.max(1, Long.getLong("verbena.cli.stallMillis", Timeouts.SILENCE_LIMIT.toMillis())));
    }

    /** Allocates a region that closes with this endpoint, unless it is closed before. */
    public Region allocate(long length) throws RdmaException {
        resources.removeIf(Resource::isClosed);
        Region region = queuePair.domain().allocate(length);
        resources.add(region);
        return region;
    }

    public RemoteRegion share(Region region, Access access) throws RdmaException {
        return queuePair.share(region, 0, region.length(), access).remote();
    }

    public void setReceiver(Receiver receiver) {
        this.receiver = receiver;
    }

    /** Posts one receive, whose id is its offset. */
    public void postReceive(Region region, long offset, long length) {
        receives.receive(offset, region, offset, length);
        receives.flush();
    }

    /** Returns the highest id that has completed on the send queue, or 0. Requests that nobody waits for take the id 0. */
    public long finished() {
        return finished;
    }

    public void pollUntilFinished(long id) throws IOException {
        while (finished < id) {
            poll();
        }
    }

    /** One iteration of a polling loop. Neither blocks nor allocates. */
    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on the yield.
    public void poll() throws IOException {
        if (deliver() > 0) {
            idlePolls = 0;
        } else if (++idlePolls % IDLE_POLLS_PER_CHECK == 0) {
            long now = Verbena.nanoTime();
            if (idlePolls == IDLE_POLLS_PER_CHECK) {
                idleSince = now;
            } else if (now - idleSince > stallLimit.toNanos()) {
                throw stalled();
            }
            // The peer, or the JIT compiler, may be waiting for this very core.
            Thread.yield();
        }
    }

    /** Sleeps until there are completions, and hands them over. */
    public void await() throws IOException {
        if (deliver() == 0 && !completions.await(stallLimit)) {
            throw stalled();
        }
    }

    /**
     * Like {@link #await}, for a peer that may stay idle. Returns false after a fifth of the stall limit without a
     * completion.
     */
    public boolean awaitIdlePeer() throws IOException {
        return deliver() > 0 || completions.await(stallLimit.dividedBy(5));
    }

    /** Polls until the send queue has room for one more request. */
    public void makeRoom() throws IOException {
        while (sends.available() == 0) {
            poll();
        }
    }

    /** Reports an end one call late, so that what arrived just before it is seen first. */
    private int deliver() throws IOException {
        if (ended) {
            Failure failure = queuePair.failure().orElseThrow();
            throw new RdmaException(
                    failure.reason(),
                    "lost the connection to " + this + ": " + failure.message() + "; check the other end's log");
        }
        if (Thread.currentThread().isInterrupted()) {
            throw new RdmaException(Reason.INTERRUPTED, "stopped before the end");
        }
        return completions.poll(this, POLL_LIMIT);
    }

    /** Ends the connection at once, since an orderly end would wait for the same peer again. */
    private RdmaException stalled() {
        queuePair.abort();
        return new RdmaException(
                Reason.TIMED_OUT,
                this + " has not answered for " + stallLimit.toMillis() / 1000.0
                        + " s; check that it still runs and can be reached");
    }

    @Override
    public void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        try {
            if (status != Status.SUCCESS) {
                ended = true;
            } else if (opcode.isReceive()) {
                receiver.onReceived(id, length);
            } else {
                finished = Math.max(finished, id);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        // Closing revokes the grants first, so a request that is on its way would make the end a failure.
        queuePair.disconnect();
        queuePair.close();
        resources.reversed().forEach(Resource::close);
    }

    /** Returns the peer's address. */
    @Override
    public String toString() {
        return queuePair.peer().map(Object::toString).orElse("the peer");
    }

    /** Takes the receives that succeeded. */
    public interface Receiver {
        void onReceived(long id, long length) throws IOException;
    }
}
