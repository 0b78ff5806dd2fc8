package dev.verbena.cli;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;

/**
 * Answers each Write with one, as soon as its last byte changes. The answer has a buffer of its own, because the next
 * message may land while it is still posted. Only that last byte is copied, unless the client checks them all.
 */
final class WriteEcho implements Responder {
    private static final long ANSWER = 1;

    private final Link link;
    private final Reporter reporter;
    private final Region buffer;
    private final Region outbox;
    private final long copied;
    private final RemoteRegion memory;
    private final RemoteRegion client;
    private byte answered;
    private boolean outboxPosted;

    WriteEcho(Link link, Workload workload, RemoteRegion client) throws RdmaException {
        this.link = link;
        this.client = client;
        reporter = new Reporter(link, workload);
        buffer = link.allocate(workload.size());
        outbox = link.allocate(workload.size());
        copied = workload.verify() ? workload.size() : 1;
        memory = link.share(buffer, Access.REMOTE_WRITE);
        while (link.receives.available() > 0) {
            postReceiveForMark();
        }
    }

    @Override
    public RemoteRegion memory() {
        return memory;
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
        link.receives.receive(0, buffer, 0, 0);
        link.receives.flush();
    }

    @Override
    public void respond() {
        byte last = WriteRoundTrips.lastByte(buffer);
        if (last != answered && !outboxPosted && link.sends.available() > 0) {
            answered = last;
            outboxPosted = true;
            long from = buffer.length() - copied;
            MemorySegment.copy(buffer.segment(), from, outbox.segment(), from, copied);
            link.sends.write(ANSWER, outbox, 0, outbox.length(), client, 0);
            link.sends.flush();
        }
        reporter.flush();
    }
}
