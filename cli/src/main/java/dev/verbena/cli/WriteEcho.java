package dev.verbena.cli;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;

/** Writes each message back from where it landed, as soon as its last byte changes. */
final class WriteEcho implements Responder {
    private final Link link;
    private final Reporter reporter;
    private final Region buffer;
    private final RemoteRegion memory;
    private final RemoteRegion client;
    private byte answered;

    WriteEcho(Link link, Workload workload, RemoteRegion client) throws RdmaException {
        this.link = link;
        this.client = client;
        reporter = new Reporter(link, workload);
        buffer = link.allocate(workload.size());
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

    private void postReceiveForMark() {
        link.receives.receive(0, buffer, 0, 0);
        link.receives.flush();
    }

    @Override
    public void respond() {
        byte last = WriteRoundTrips.lastByte(buffer);
        if (last != answered && link.sends.available() > 0) {
            answered = last;
            link.sends.write(0, buffer, 0, buffer.length(), client, 0);
            link.sends.flush();
        }
        reporter.flush();
    }
}
