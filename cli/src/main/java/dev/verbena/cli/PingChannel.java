package dev.verbena.cli;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.common.KeepAliveProbe;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * The messages of Linux's rping, in lock-step. Each is 16 bytes, big-endian: an address, a key and a length. The
 * client's advertise its buffers; the server's only say "go ahead".
 */
final class PingChannel implements Link.Handler {
    static final int PORT = 7174;
    static final ConnectParameters PARAMETERS = ConnectParameters.defaults().withReadDepths(1, 1);

    private static final int MESSAGE_BYTES = 16;
    private static final long PROBE = 1;

    private final Link link;
    private final Region inbox;
    private boolean received;
    private boolean finished;
    private boolean isProbing;
    private boolean mayProbe;

    /** Posts the one receive that the protocol needs. */
    PingChannel(Link link) throws RdmaException {
        this.link = link;
        mayProbe = link.queuePair.device().capabilities().supports(Feature.ACKNOWLEDGED_COMPLETIONS);
        inbox = link.allocate(MESSAGE_BYTES);
        link.setHandler(this);
        postReceive();
    }

    static Link newLink(Device device) throws RdmaException {
        // One request at a time, and a probe.
        return new Link(device, 2, 1, Link.stallLimit());
    }

    void advertise(RemoteRegion buffer) throws IOException {
        send(ByteBuffer.allocate(MESSAGE_BYTES)
                .putLong(buffer.address())
                .putInt(buffer.key())
                .putInt((int) buffer.length())
                .array());
    }

    void sendGoAhead() throws IOException {
        send(new byte[MESSAGE_BYTES]);
    }

    /** Waits for a client to begin a ping, for as long as it likes. Probes find one that is dead. */
    RemoteRegion receiveWithoutLimit() throws IOException {
        while (!received) {
            if (!link.awaitIdlePeer() && mayProbe && !isProbing && KeepAliveProbe.isNeededOn(link.queuePair.device())) {
                isProbing = true;
                KeepAliveProbe.stage(link.sends, PROBE, inbox);
                link.sends.flush();
            }
        }
        return receive();
    }

    /** Waits for the next message. That of a server has no meaning as a buffer. */
    RemoteRegion receive() throws IOException {
        while (!received) {
            link.await();
        }
        received = false;
        ByteBuffer message = inbox.segment().asByteBuffer();
        long address = message.getLong();
        int key = message.getInt();
        long length = Integer.toUnsignedLong(message.getInt());
        postReceive();
        return new RemoteRegion(address, length, key);
    }

    void read(RemoteRegion source, Region target) throws IOException {
        link.sends.read(0, target, 0, source.length(), source, 0);
        finish();
    }

    void write(Region source, long length, RemoteRegion target) throws IOException {
        link.sends.write(0, source, 0, length, target, 0);
        finish();
    }

    private void send(byte[] message) throws IOException {
        link.sends.sendInline(0, MemorySegment.ofArray(message), 0, message.length);
        finish();
    }

    private void finish() throws IOException {
        finished = false;
        link.sends.flush();
        while (!finished) {
            link.await();
        }
    }

    private void postReceive() {
        link.receives.receive(0, inbox, 0, MESSAGE_BYTES);
        link.receives.flush();
    }

    @Override
    public void onReceived(long id, long length) throws ProtocolException {
        if (length != MESSAGE_BYTES) {
            throw new ProtocolException(link + " sent a message of " + length + " bytes, where rping's have "
                    + MESSAGE_BYTES + "; check that it runs verbena ping or rping");
        }
        received = true;
        mayProbe = true;
    }

    @Override
    public void onFinished(long id) {
        if (id == PROBE) {
            isProbing = false;
        } else {
            finished = true;
        }
    }
}
