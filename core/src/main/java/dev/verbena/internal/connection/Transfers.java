package dev.verbena.internal.connection;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.Connection;
import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RegionLease;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The RDMA Reads, Writes and atomics of a {@link Connection}. A long one is posted in steps, and steps complete in the order of posting.
 * Guarded by the endpoint's monitor.
 */
public final class Transfers {
    private static final int MAX_IN_FLIGHT = 16;

    /** A Write may be followed by the Read that confirms it. */
    static final int MAX_REQUESTS = 2 * MAX_IN_FLIGHT;

    /** The start of the buffer region, where atomics put their results. */
    static final int RESULT_BYTES = MAX_IN_FLIGHT * Long.BYTES;

    /** The timeout applies to each step, so that it measures a stall and not the size of the transfer. */
    private static final long STEP_BYTES = 16 << 20;

    /** How long a step may still take after a second interrupt. A task is often interrupted twice, by its future and by its executor. */
    private static final Duration AFTER_SECOND_INTERRUPT = Duration.ofSeconds(1);

    private static final Failure GIVEN_UP =
            new Failure(Reason.CLOSED, "a transfer was given up, which ended the connection");

    private final Endpoint endpoint;
    private final Region results;
    private final SendQueue sends;
    private final ArrayDeque<Step> inFlight = new ArrayDeque<>(2);

    /** The last steps of the transfers that were started without waiting, until their leases are closed. */
    private final ArrayDeque<Step> leased = new ArrayDeque<>(0);

    private final BooleanSupplier mayPost;
    private long posted;

    /** The last step of the newest transfer that was started without waiting. If it succeeded, so did all before it. */
    private @Nullable Step lastStarted;

    Transfers(Endpoint endpoint, Region results) {
        this.endpoint = endpoint;
        this.results = results;
        this.sends = endpoint.queuePair.sendQueue();
        mayPost = () -> requestsFree() - endpoint.sender.requestsBorrowed() >= 2 || endpoint.hasEnded();
    }

    /** Returns how many of {@link #MAX_REQUESTS} no transfer holds. The fragments of a long message may borrow them. */
    int requestsFree() {
        return MAX_REQUESTS - 2 * inFlight.size();
    }

    public Operation reading(RemoteRegion source) {
        return (local, at, length) ->
                sends.read(Endpoint.TRANSFER, local.region(), local.offset() + at, length, source, at);
    }

    public Operation writing(RemoteRegion target) {
        return (local, at, length) -> {
            boolean confirm = confirmsByRead();
            long id = confirm ? Endpoint.UNREPORTED : Endpoint.TRANSFER;
            sends.write(id, local.region(), local.offset() + at, length, target, at);
            if (confirm) {
                // A Read is answered only after all earlier Writes are placed (RFC 5040, 5.5, rule 12).
                endpoint.readFence.stageRead(Endpoint.TRANSFER, target.slice(at, 0));
            }
        };
    }

    /** Carries a transfer out with one step in flight at a time, so that an interrupt stops it at the next. */
    public void run(Operation operation, Region region, long offset, long total) throws RdmaException {
        try (RegionLease local = lease(region, offset, total)) {
            long done = 0;
            do {
                finish(postStep(operation, local, done, total));
                done += STEP_BYTES;
            } while (done < total);
        }
    }

    /** Posts every step of a transfer, and returns the last. If it throws, none is in flight. */
    public Step start(Operation operation, Region region, long offset, long total) throws RdmaException {
        closeLeases();
        RegionLease local = lease(region, offset, total);
        Step last = null;
        try {
            long done = 0;
            do {
                last = postStep(operation, local, done, total);
                done += STEP_BYTES;
            } while (done < total);
        } catch (RdmaException | RuntimeException e) {
            try (local) {
                if (last != null) {
                    finish(last);
                }
            }
            throw e;
        }
        last.lease = local;
        leased.add(last);
        lastStarted = last;
        return last;
    }

    private RegionLease lease(Region region, long offset, long length) throws RdmaException {
        // A domain of its own has closed with the connection.
        endpoint.requireNotAborted();
        return endpoint.queuePair.lease(region, offset, length);
    }

    /** Returns once all that was posted before has arrived. Needs {@link #confirmsByRead}. */
    void confirm(Duration timeout) throws RdmaException {
        await(post(timeout, _ -> endpoint.readFence.stageRead(Endpoint.TRANSFER, RemoteRegion.EMPTY)), timeout);
    }

    /** Returns whether a Read is both needed and possible, to learn that data has arrived. */
    boolean confirmsByRead() {
        return !endpoint.acknowledgesCompletions
                && endpoint.queuePair.peer().orElseThrow().outboundReads() > 0;
    }

    public long fetchAndAdd(RemoteRegion target, long offset, long addend) throws RdmaException {
        return runAtomic(at -> sends.fetchAndAdd(Endpoint.TRANSFER, results, at, target, offset, addend));
    }

    public long compareAndSwap(RemoteRegion target, long offset, long expected, long update) throws RdmaException {
        return runAtomic(at -> sends.compareAndSwap(Endpoint.TRANSFER, results, at, target, offset, expected, update));
    }

    private long runAtomic(LongConsumer stage) throws RdmaException {
        Step step = post(endpoint.settings.timeout, stage);
        finish(step);
        return step.result;
    }

    private Step postStep(Operation operation, RegionLease local, long at, long total) throws RdmaException {
        return post(endpoint.settings.timeout, _ -> operation.stage(local, at, Math.min(STEP_BYTES, total - at)));
    }

    /** Waits for room, and posts what {@code stage} stages, given the place for its result. */
    private Step post(Duration timeout, LongConsumer stage) throws RdmaException {
        if (Thread.currentThread().isInterrupted()) {
            throw new RdmaException(Reason.INTERRUPTED, "the thread was interrupted");
        }
        if (!endpoint.monitor.await(mayPost, endpoint.device.deadlineAfter(timeout))) {
            throw new RdmaException(Reason.TIMED_OUT, MAX_IN_FLIGHT + " earlier transfers did not finish in time");
        }
        endpoint.requireAlive();
        Step step = new Step(posted % MAX_IN_FLIGHT * Long.BYTES);
        stage.accept(step.resultAt);
        posted++;
        inFlight.add(step);
        try {
            sends.flush();
        } catch (RuntimeException e) {
            endpoint.abort(GIVEN_UP);
            throw e;
        }
        return step;
    }

    /**
     * Waits until the device is done with a step's memory, however this ends. A posted request cannot be taken back, so interrupts are put off
     * until then. A step that is still in flight a second after the second interrupt ends the connection.
     */
    public void finish(Step step) throws RdmaException {
        long interrupts = 0;
        long giveUpAt = 0;
        try {
            while (true) {
                try {
                    if (interrupts < 2) {
                        await(step, endpoint.settings.timeout);
                    } else if (!awaitUntil(step, giveUpAt)) {
                        break;
                    }
                    return;
                } catch (RdmaException e) {
                    if (e.reason() != Reason.INTERRUPTED || !Thread.interrupted()) {
                        throw e;
                    }
                    if (++interrupts == 2) {
                        giveUpAt = endpoint.device.deadlineAfter(AFTER_SECOND_INTERRUPT);
                    }
                }
            }
            throw new RdmaException(
                    Reason.INTERRUPTED,
                    "the thread was interrupted twice and the peer did not answer; the connection is ended");
        } finally {
            if (step.status == null) {
                // Nothing else keeps late data out of memory that the caller now takes back.
                endpoint.abort(GIVEN_UP);
            }
            if (interrupts > 0) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Waits for a step, and ends the connection if no step completes within {@code stallLimit}. An interrupt leaves it in flight. */
    public void await(Step step, Duration stallLimit) throws RdmaException {
        long completed = posted - inFlight.size();
        while (!awaitUntil(step, endpoint.device.deadlineAfter(stallLimit))) {
            if (completed == posted - inFlight.size()) {
                throw endForTimeout();
            }
            completed = posted - inFlight.size();
        }
    }

    private RdmaException endForTimeout() {
        endpoint.abort(GIVEN_UP);
        return new RdmaException(Reason.TIMED_OUT, "the peer did not answer in time; the connection is ended");
    }

    /** Returns false if the step is still in flight at the deadline, and throws if it has failed. */
    public boolean awaitUntil(Step step, long deadlineNanos) throws RdmaException {
        if (!endpoint.monitor.await(step, deadlineNanos)) {
            return false;
        }
        closeLeases();
        if (step.status != Status.SUCCESS) {
            throw endpoint.error();
        }
        return true;
    }

    /** Waits for the transfers that have been started so far, and ends the connection at the deadline. */
    void awaitStarted(long deadlineNanos) throws RdmaException {
        if (lastStarted != null && !awaitUntil(lastStarted, deadlineNanos)) {
            throw endForTimeout();
        }
    }

    /** Returns whether a transfer that was started without waiting is in flight, or has failed. */
    boolean hasUnconfirmed() {
        return lastStarted != null && lastStarted.status != Status.SUCCESS;
    }

    /** Closing a lease may deregister memory, so it is left to the program's calls, and not done in a completion. */
    void closeLeases() {
        while (!leased.isEmpty() && leased.getFirst().getAsBoolean()) {
            RegionLease lease = leased.removeFirst().lease;
            if (lease != null) {
                lease.close();
            }
        }
    }

    void onCompletion(Opcode opcode, Status status) {
        Step step = inFlight.removeFirst();
        step.status = status;
        if (opcode == Opcode.FETCH_AND_ADD || opcode == Opcode.COMPARE_AND_SWAP) {
            step.result = results.segment().get(JAVA_LONG, step.resultAt);
        }
    }

    /** A Read or a Write, which stages the part that begins {@code at} bytes into it. */
    public interface Operation {
        void stage(RegionLease local, long at, long length);
    }

    /** One posted request. As a condition, it holds once the device is done with it. */
    public final class Step implements BooleanSupplier {
        private final long resultAt;
        private @Nullable Status status;
        private @Nullable RegionLease lease;
        private long result;

        private Step(long resultAt) {
            this.resultAt = resultAt;
        }

        @Override
        public boolean getAsBoolean() {
            return status != null || endpoint.isAborted();
        }
    }
}
