package dev.verbena.cli.perf;

import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/** Receives the reports of a {@link CreditReporter} in the client. */
final class CreditReceiver {
    /** The id of a request that moves no message. Others carry the number of messages up to and including theirs. */
    static final long CONTROL = 0;

    /** How many messages the server has counted. It does not see Reads, or Writes that it need not check. */
    long arrived;

    private final RdmaEndpoint endpoint;
    private final Region inbox;
    private final ByteBuffer reports;
    private int marksSent;
    private int marksSeen;

    CreditReceiver(RdmaEndpoint endpoint) throws RdmaException {
        this.endpoint = endpoint;
        inbox = endpoint.allocate(CreditReporter.MAX_UNREAD * (long) CreditReporter.BYTES);
        reports = inbox.segment().asByteBuffer();
        for (long offset = 0; offset < inbox.length(); offset += CreditReporter.BYTES) {
            endpoint.postReceive(inbox, offset, CreditReporter.BYTES);
        }
        endpoint.setReceiver(this::onReceived);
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

    private void onReceived(long offset, long length) throws IOException {
        if (length != CreditReporter.BYTES) {
            throw new ProtocolException(
                    endpoint + " sent a report of " + length + " bytes; check that it runs verbena perf");
        }
        arrived = reports.position((int) offset).getLong();
        marksSeen = reports.getInt();
        if (reports.getInt() != 0) {
            throw Payload.damaged(arrived, endpoint);
        }
        endpoint.postReceive(inbox, offset, CreditReporter.BYTES);
    }
}
