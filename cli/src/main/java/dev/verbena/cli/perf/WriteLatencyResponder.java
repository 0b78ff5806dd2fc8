package dev.verbena.cli.perf;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.cli.support.RdmaEndpoint;
import java.lang.foreign.MemorySegment;

/**
 * Answers each Write with one, as soon as its last byte changes. The answer has a buffer of its own, because the next
 * message may land while it is still posted. Only that last byte is copied, unless the client checks them all.
 */
final class WriteLatencyResponder extends PerfResponder {
    private static final long ANSWER = 1;

    private final CreditReporter reporter;
    private final Region buffer;
    private final Region outbox;
    private final long copied;
    private final RemoteRegion client;
    private byte answered;
    private boolean outboxPosted;

    WriteLatencyResponder(RdmaEndpoint endpoint, Workload workload, RemoteRegion client) throws RdmaException {
        super(endpoint, workload);
        this.client = client;
        reporter = new CreditReporter(endpoint, workload);
        buffer = endpoint.allocate(size);
        outbox = endpoint.allocate(size);
        copied = workload.verify() ? size : 1;
        memory = endpoint.share(buffer, Access.REMOTE_WRITE);
        while (endpoint.receives.available() > 0) {
            postReceiveForMark();
        }
    }

    @Override
    public void onReceived(long id, long length) {
        reporter.onMark();
        postReceiveForMark();
    }

    @Override
    public void onFinished(long id) {
        outboxPosted &= id != ANSWER;
    }

    private void postReceiveForMark() {
        endpoint.receives.receive(0, buffer, 0, 0);
        endpoint.receives.flush();
    }

    @Override
    void respond() {
        byte last = WriteLatencyLoad.lastByte(buffer);
        if (last != answered && !outboxPosted && endpoint.sends.available() > 0) {
            answered = last;
            outboxPosted = true;
            long from = buffer.length() - copied;
            MemorySegment.copy(buffer.segment(), from, outbox.segment(), from, copied);
            endpoint.sends.write(ANSWER, outbox, 0, outbox.length(), client, 0);
            endpoint.sends.flush();
        }
        reporter.flush();
    }
}
