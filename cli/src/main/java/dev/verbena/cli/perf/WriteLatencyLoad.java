package dev.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.cli.support.LatencyHistogram;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * Writes a message, which a {@link WriteLatencyResponder} Writes back. As in perftest, each end watches the last byte
 * change.
 */
final class WriteLatencyLoad extends LatencyLoad {
    private final CreditReceiver credits;
    private final Region outbox;

    WriteLatencyLoad(RdmaEndpoint endpoint, Workload workload, LatencyHistogram times) throws RdmaException {
        super(endpoint, workload, times);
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
        while (credits.finished() < message) {
            endpoint.poll();
        }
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
