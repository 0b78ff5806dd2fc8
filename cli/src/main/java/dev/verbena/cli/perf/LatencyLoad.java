package dev.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** A latency test: one message at a time, which comes back to the client to be timed and checked. */
abstract class LatencyLoad extends LoadGenerator {
    final Region inbox;

    private long round;

    private LatencyLoad(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
        super(endpoint, workload);
        inbox = endpoint.allocate(size);
    }

    /** Runs before the clock starts. */
    void prepare(long message) throws IOException {}

    /** Posts one request, and polls until the answer is in the inbox. */
    abstract void exchange(long message) throws IOException;

    boolean isIntact(long message) throws IOException {
        return payload.matches(message, inbox, 0);
    }

    /** Runs after the last round trip of a run. */
    void pause() throws IOException {}

    @Override
    final long runUntil(long endNanos) throws IOException {
        long first = round;
        long finished;
        do {
            finished = timeOne();
        } while (finished - endNanos < 0);
        pause();
        return round - first;
    }

    private long timeOne() throws IOException {
        endpoint.makeRoom();
        prepare(round);
        long started = System.nanoTime();
        exchange(round);
        long finished = System.nanoTime();
        times.record(finished - started);
        if (workload.verify() && !isIntact(round)) {
            throw Payload.damaged(round, endpoint);
        }
        round++;
        return finished;
    }

    /** Sends a message, which a {@link PerfResponder.SendEcho} sends back. */
    static final class Sends extends LatencyLoad {
        private long received;

        Sends(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
            super(endpoint, workload);
            endpoint.setReceiver(this::onReceived);
            endpoint.postReceive(inbox, 0, size);
        }

        @Override
        void exchange(long message) throws IOException {
            endpoint.sends.send(0, payload.region, payload.offset(message), size);
            endpoint.sends.flush();
            // This one is for the next answer, and is posted while the message travels.
            endpoint.postReceive(inbox, 0, size);
            while (received <= message) {
                endpoint.poll();
            }
        }

        private void onReceived(long id, long length) throws IOException {
            if (length != size) {
                throw Payload.damaged(received, endpoint);
            }
            received++;
        }
    }

    /**
     * Writes a message, which a {@link PerfResponder.WriteEcho} Writes back. As in perftest, each end watches the last byte
     * change.
     */
    static final class Writes extends LatencyLoad {
        private final CreditReceiver credits;
        private final Region outbox;

        Writes(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
            super(endpoint, workload);
            credits = new CreditReceiver(endpoint);
            outbox = workload.verify() ? endpoint.allocate(size) : payload.region;
            memory = endpoint.share(inbox, Access.REMOTE_WRITE);
        }

        /** Reads a byte that a device writes, which the compiler must not keep in a register. */
        static byte lastByte(Region region) {
            byte value = region.segment().get(JAVA_BYTE, region.length() - 1);
            VarHandle.acquireFence();
            return value;
        }

        /** Differs from that of the message before, and at first from the zero of a fresh region. */
        static byte stamp(long message) {
            return (byte) (message + 1);
        }

        @Override
        void prepare(long message) throws IOException {
            // The answer can land before the last Write's completion is polled, and until then the outbox is posted.
            endpoint.pollUntilFinished(message);
            if (workload.verify()) {
                MemorySegment.copy(payload.region.segment(), payload.offset(message), outbox.segment(), 0, size);
            }
            outbox.segment().set(JAVA_BYTE, size - 1, stamp(message));
        }

        @Override
        void exchange(long message) throws IOException {
            endpoint.sends.write(message + 1, outbox, 0, size, remote, 0);
            endpoint.sends.flush();
            while (lastByte(inbox) == stamp(message - 1)) {
                endpoint.poll();
            }
        }

        @Override
        boolean isIntact(long message) throws IOException {
            if (outbox.segment().mismatch(inbox.segment()) < 0) {
                return true;
            }
            // Nothing promises that the last byte is placed last. Only a later Send shows that all are.
            credits.awaitArrival();
            return outbox.segment().mismatch(inbox.segment()) < 0;
        }
    }

    /** Reads a message from the server's memory. */
    static final class Reads extends LatencyLoad {
        private final CreditReceiver credits;

        Reads(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
            super(endpoint, workload);
            credits = new CreditReceiver(endpoint);
        }

        @Override
        void exchange(long message) throws IOException {
            endpoint.sends.read(message + 1, inbox, 0, size, remote, payload.offset(message));
            endpoint.sends.flush();
            endpoint.pollUntilFinished(message + 1);
        }

        /** The server sees no Read, and would take this client for dead without a mark now and then. */
        @Override
        void pause() throws IOException {
            credits.awaitArrival();
        }
    }
}
