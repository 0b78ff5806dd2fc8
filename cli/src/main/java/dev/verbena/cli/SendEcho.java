package dev.verbena.cli;

import dev.verbena.RdmaException;
import dev.verbena.Region;

/**
 * Sends each message back from where it landed. Messages that differ take turns in two buffers, because the next may land
 * while the answer is still posted.
 */
final class SendEcho implements Responder {
    private static final long NOTHING = -1;

    private final Link link;
    private final Region buffer;
    private final long size;
    private final int buffers;
    private long posted;
    private long waitingOffset;
    private long waitingLength = NOTHING;

    SendEcho(Link link, Workload workload) throws RdmaException {
        this.link = link;
        size = workload.size();
        buffers = workload.verify() ? 2 : 1;
        buffer = link.allocate(buffers * size);
        postReceives();
    }

    @Override
    public void onReceived(long offset, long length) {
        waitingOffset = offset;
        waitingLength = length;
    }

    @Override
    public void respond() {
        if (waitingLength != NOTHING && link.sends.available() > 0) {
            link.sends.send(0, buffer, waitingOffset, waitingLength);
            link.sends.flush();
            waitingLength = NOTHING;
            postReceives();
        }
    }

    /** With a spare one always posted, this can wait until the answer is on its way. */
    private void postReceives() {
        while (link.receives.available() > 0) {
            long offset = (posted++ % buffers) * size;
            link.receives.receive(offset, buffer, offset, size);
        }
        link.receives.flush();
    }
}
