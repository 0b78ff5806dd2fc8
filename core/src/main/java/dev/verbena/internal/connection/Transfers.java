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

/** The RDMA Reads, Writes and atomics of a {@link Connection}. Each has a thread that waits for it. */
public final class Transfers {
    private static final int MAX_IN_FLIGHT = 16;

    /** A Write may be followed by the Read that confirms it. */
    static final int MAX_REQUESTS = 2 * MAX_IN_FLIGHT;

    /** The start of the buffer region, where atomics put their results. */
    static final int RESULT_BYTES = MAX_IN_FLIGHT * Long.BYTES;

    /** The timeout applies to each step, so that it measures a stall and not the size of the transfer. */
    private static final long STEP = 16 << 20;

    private final Endpoint endpoint;
    private final Region results;
    private final SendQueue sends;
    private final ArrayDeque<Transfer> inFlight = new ArrayDeque<>(2);
    private final BooleanSupplier mayStart;
    private long started;

    Transfers(Endpoint endpoint, Region results) {
        this.endpoint = endpoint;
        this.results = results;
        this.sends = endpoint.queuePair.sendQueue();
        mayStart = () -> requestsFree() - endpoint.sender.requestsBorrowed() >= 2 || endpoint.hasEnded();
    }

    /** Returns how many of {@link #MAX_REQUESTS} no transfer holds. The fragments of a long message may borrow them. */
    int requestsFree() {
        return MAX_REQUESTS - 2 * inFlight.size();
    }

    public void read(RemoteRegion source, Region target, long offset) throws RdmaException {
        inSteps(
                target,
                offset,
                source.length(),
                (local, at, length) ->
                        sends.read(Endpoint.TRANSFER, local.region(), local.offset() + at, length, source, at));
    }

    public void write(Region source, long offset, RemoteRegion target) throws RdmaException {
        boolean confirm = confirmsByRead();
        inSteps(source, offset, target.length(), (local, at, length) -> {
            sends.write(
                    confirm ? Endpoint.UNREPORTED : Endpoint.TRANSFER,
                    local.region(),
                    local.offset() + at,
                    length,
                    target,
                    at);
            if (confirm) {
                // A Read is answered only after all earlier Writes are placed (RFC 5040, 5.5, rule 12).
                endpoint.readFence.stageRead(Endpoint.TRANSFER, target.slice(at, 0));
            }
        });
    }

    /** Returns once all that was posted before has arrived. Needs {@link #confirmsByRead}. */
    void confirm(Duration timeout) throws RdmaException {
        run(timeout, _ -> endpoint.readFence.stageRead(Endpoint.TRANSFER, RemoteRegion.EMPTY));
    }

    /** Returns whether a Read is both needed and possible, to learn that data has arrived. */
    boolean confirmsByRead() {
        return !endpoint.acknowledgesCompletions
                && endpoint.queuePair.peer().orElseThrow().outboundReads() > 0;
    }

    public long fetchAndAdd(RemoteRegion target, long offset, long addend) throws RdmaException {
        return run(
                endpoint.settings.timeout,
                at -> sends.fetchAndAdd(Endpoint.TRANSFER, results, at, target, offset, addend));
    }

    public long compareAndSwap(RemoteRegion target, long offset, long expected, long update) throws RdmaException {
        return run(
                endpoint.settings.timeout,
                at -> sends.compareAndSwap(Endpoint.TRANSFER, results, at, target, offset, expected, update));
    }

    private void inSteps(Region region, long offset, long total, Step step) throws RdmaException {
        // A domain of its own has closed with the connection.
        endpoint.requireNotAborted();
        try (RegionLease local = endpoint.queuePair.lease(region, offset, total)) {
            long done = 0;
            do {
                long at = done;
                long length = Math.min(STEP, total - at);
                run(endpoint.settings.timeout, _ -> step.stage(local, at, length));
                done += length;
            } while (done < total);
        }
    }

    /** Runs one transfer, which {@code stage} posts given the place for its result. */
    private long run(Duration timeout, LongConsumer stage) throws RdmaException {
        long deadline = endpoint.device.deadlineAfter(timeout);
        if (Thread.currentThread().isInterrupted()) {
            throw new RdmaException(Reason.INTERRUPTED, "the thread was interrupted");
        }
        if (!endpoint.monitor.await(mayStart, deadline)) {
            throw new RdmaException(Reason.TIMED_OUT, MAX_IN_FLIGHT + " earlier transfers did not finish in time");
        }
        endpoint.requireAlive();
        Transfer transfer = new Transfer(started % MAX_IN_FLIGHT * Long.BYTES);
        stage.accept(transfer.resultAt);
        started++;
        inFlight.add(transfer);
        try {
            sends.flush();
            if (!endpoint.monitor.await(() -> transfer.status != null || endpoint.isAborted(), deadline)) {
                throw new RdmaException(Reason.TIMED_OUT, "the peer did not answer in time; the connection is ended");
            }
        } finally {
            if (transfer.status == null) {
                // Nothing else keeps late data out of memory that the caller now takes back.
                endpoint.abort(new Failure(Reason.CLOSED, "a transfer was given up, which ended the connection"));
            }
        }
        if (transfer.status != Status.SUCCESS) {
            throw endpoint.error();
        }
        return transfer.result;
    }

    void onCompletion(Opcode opcode, Status status) {
        Transfer transfer = inFlight.removeFirst();
        transfer.status = status;
        if (opcode == Opcode.FETCH_AND_ADD || opcode == Opcode.COMPARE_AND_SWAP) {
            transfer.result = results.segment().get(JAVA_LONG, transfer.resultAt);
        }
    }

    private interface Step {
        void stage(RegionLease local, long at, long length);
    }

    private static final class Transfer {
        final long resultAt;

        @Nullable
        Status status;

        long result;

        Transfer(long resultAt) {
            this.resultAt = resultAt;
        }
    }
}
