package dev.verbena.cli;

import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;

/** The client's end of a {@link Reporter}. It also counts the client's own finished requests. */
final class Reports implements Link.Handler {
    /** The id of a request that moves no message. Others carry the number of messages up to and including theirs. */
    static final long CONTROL = 0;

    private final Link link;
    private final Region inbox;
    private long arrived;
    private long finished;
    private int marksSent;
    private int marksSeen;

    Reports(Link link) throws RdmaException {
        this.link = link;
        inbox = link.allocate(Reporter.MAX_UNREAD * (long) Reporter.BYTES);
        for (long slot = 0; slot < Reporter.MAX_UNREAD; slot++) {
            post(slot * Reporter.BYTES);
        }
        link.setHandler(this);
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
        link.makeRoom();
        link.sends.send(CONTROL, inbox, 0, 0);
        link.sends.flush();
        marksSent++;
        while (marksSeen != marksSent) {
            link.poll();
        }
    }

    @Override
    public void onReceived(long offset, long length) throws IOException {
        if (length != Reporter.BYTES) {
            throw new ProtocolException(
                    link + " sent a report of " + length + " bytes; check that it runs verbena perf");
        }
        MemorySegment reports = inbox.segment();
        arrived = reports.get(Reporter.LONG, offset + Reporter.ARRIVED_AT);
        marksSeen = reports.get(Reporter.INT, offset + Reporter.MARKS_AT);
        if (reports.get(Reporter.INT, offset + Reporter.DAMAGED_AT) != 0) {
            throw Payload.damaged(arrived, link);
        }
        post(offset);
    }

    @Override
    public void onFinished(long id) {
        finished = Math.max(finished, id);
    }

    private void post(long offset) {
        link.receives.receive(offset, inbox, offset, Reporter.BYTES);
        link.receives.flush();
    }
}
