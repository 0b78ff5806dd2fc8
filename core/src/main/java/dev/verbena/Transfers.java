package dev.verbena;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** The RDMA Reads, Writes and atomics of a {@link Connection}. Each has a thread that waits for it. */
final class Transfers {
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
        mayStart = () -> inFlight.size() < MAX_IN_FLIGHT || endpoint.hasEnded();
    }

    void read(RemoteRegion source, Region target, long offset, Duration timeout) throws RdmaException {
        inSteps(
                source.length(),
                timeout,
                (at, length) -> sends.read(Endpoint.TRANSFER, target, offset + at, length, source, at));
    }

    void write(Region source, long offset, RemoteRegion target, Duration timeout) throws RdmaException {
        boolean confirm = confirmsByRead();
        inSteps(target.length(), timeout, (at, length) -> {
            sends.write(confirm ? Endpoint.UNREPORTED : Endpoint.TRANSFER, source, offset + at, length, target, at);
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
        return !endpoint.acknowledgesCompletions && !endpoint.queuePair.stateMachine.forbidsReads();
    }

    long fetchAndAdd(RemoteRegion target, long offset, long addend, Duration timeout) throws RdmaException {
        return run(timeout, at -> sends.fetchAndAdd(Endpoint.TRANSFER, results, at, target, offset, addend));
    }

    long compareAndSwap(RemoteRegion target, long offset, long expected, long update, Duration timeout)
            throws RdmaException {
        return run(
                timeout, at -> sends.compareAndSwap(Endpoint.TRANSFER, results, at, target, offset, expected, update));
    }

    private void inSteps(long total, Duration timeout, Step step) throws RdmaException {
        long done = 0;
        do {
            long at = done;
            long length = Math.min(STEP, total - at);
            run(timeout, _ -> step.stage(at, length));
            done += length;
        } while (done < total);
    }

    /** Runs one transfer, which {@code stage} posts given the place for its result. */
    private long run(Duration timeout, LongConsumer stage) throws RdmaException {
        long deadline = results.device.waiting.deadlineAfter(timeout);
        WaitStrategy.requireNotInterrupted();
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
        void stage(long at, long length);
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
