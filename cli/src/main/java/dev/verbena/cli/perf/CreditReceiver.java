package dev.verbena.cli.perf;

import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;

/**
 * Receives the reports of a {@link CreditReporter} in the client. It also counts the client's own completed requests.
 */
final class CreditReceiver implements RdmaEndpoint.Handler {
    /** The id of a request that moves no message. Others carry the number of messages up to and including theirs. */
    static final long CONTROL = 0;

    private final RdmaEndpoint endpoint;
    private final Region inbox;
    private long arrived;
    private long finished;
    private int marksSent;
    private int marksSeen;

    CreditReceiver(RdmaEndpoint endpoint) throws RdmaException {
        this.endpoint = endpoint;
        inbox = endpoint.allocate(CreditReporter.MAX_UNREAD * (long) CreditReporter.BYTES);
        for (long slot = 0; slot < CreditReporter.MAX_UNREAD; slot++) {
            post(slot * CreditReporter.BYTES);
        }
        endpoint.setHandler(this);
    }

    /** Returns how many messages the server has counted. It does not see Reads, or Writes that it need not check. */
    long arrived() {
        return arrived;
    }

    /** Returns how many messages have completed at this end. */
    long finished() {
        return finished;
    }

    /** Sends a mark and waits for its report. The connection keeps order, so every Send and Write has then arrived. */
    void awaitArrival() throws IOException {
        endpoint.makeRoom();
        endpoint.sends.send(CONTROL, inbox, 0, 0);
        endpoint.sends.flush();
        marksSent++;
        while (marksSeen != marksSent) {
            endpoint.poll();
        }
    }

    @Override
    public void onReceived(long offset, long length) throws IOException {
        if (length != CreditReporter.BYTES) {
            throw new ProtocolException(
                    endpoint + " sent a report of " + length + " bytes; check that it runs verbena perf");
        }
        MemorySegment reports = inbox.segment();
        arrived = reports.get(CreditReporter.LONG, offset + CreditReporter.ARRIVED_AT);
        marksSeen = reports.get(CreditReporter.INT, offset + CreditReporter.MARKS_AT);
        if (reports.get(CreditReporter.INT, offset + CreditReporter.DAMAGED_AT) != 0) {
            throw Payload.damaged(arrived, endpoint);
        }
        post(offset);
    }

    @Override
    public void onFinished(long id) {
        finished = Math.max(finished, id);
    }

    private void post(long offset) {
        endpoint.receives.receive(offset, inbox, offset, CreditReporter.BYTES);
        endpoint.receives.flush();
    }
}
