package dev.verbena.cli;

import dev.verbena.RdmaException;
import dev.verbena.Region;

/** Sends each message back from where it landed. One buffer is enough, as the client waits for each answer. */
final class SendEcho implements Responder {
    private static final long NOTHING = -1;

    private final Link link;
    private final Region buffer;
    private long waitingLength = NOTHING;

    SendEcho(Link link, Workload workload) throws RdmaException {
        this.link = link;
        buffer = link.allocate(workload.size());
        postReceives();
    }

    @Override
    public void onReceived(long id, long length) {
        waitingLength = length;
    }

    @Override
    public void respond() {
        if (waitingLength != NOTHING && link.sends.available() > 0) {
            link.sends.send(0, buffer, 0, waitingLength);
            link.sends.flush();
            waitingLength = NOTHING;
            postReceives();
        }
    }

    /** With a spare one always posted, this can wait until the answer is on its way. */
    private void postReceives() {
        while (link.receives.available() > 0) {
            link.receives.receive(0, buffer, 0, buffer.length());
        }
        link.receives.flush();
    }
}
