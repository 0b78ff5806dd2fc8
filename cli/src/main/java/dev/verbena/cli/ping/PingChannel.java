package dev.verbena.cli.ping;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.cli.support.RdmaEndpoint;
import dev.verbena.common.Endpoint;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * The messages of Linux's rping, in lock-step. Each is 16 bytes, big-endian: an address, a key and a length. The
 * client's advertise its buffers; the server's only say "go ahead".
 */
final class PingChannel {
    static final int PORT = 7174;
    static final ConnectParameters PARAMETERS = ConnectParameters.defaults().withReadDepths(1, 1);

    private static final int MESSAGE_BYTES = 16;

    private final RdmaEndpoint endpoint;
    private final Region inbox;
    private boolean received;
    private long requests;
    private boolean mayProbe;

    /** Posts the one receive that the protocol needs. */
    PingChannel(RdmaEndpoint endpoint) throws RdmaException {
        this.endpoint = endpoint;
        mayProbe = endpoint.queuePair.device().capabilities().supports(Feature.ACKNOWLEDGED_COMPLETIONS);
        inbox = endpoint.allocate(MESSAGE_BYTES);
        endpoint.setReceiver(this::onReceived);
        endpoint.postReceive(inbox, 0, MESSAGE_BYTES);
    }

    static RdmaEndpoint newLink(Device device) throws RdmaException {
        // One request at a time, and a probe.
        return new RdmaEndpoint(device, 2, 1, RdmaEndpoint.stallLimit());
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

    /** Waits without a time limit for a client to begin a ping. Probes detect a dead client. */
    RemoteRegion receiveWithoutLimit() throws IOException {
        while (!received) {
            if (!endpoint.awaitIdlePeer()
                    && mayProbe
                    && endpoint.finished() == requests
                    && Endpoint.needsKeepAlive(endpoint.queuePair.device())) {
                endpoint.sends.write(++requests, inbox, 0, 0, RemoteRegion.EMPTY, 0);
                endpoint.sends.flush();
            }
        }
        return receive();
    }

    /** Waits for the next message. That of a server has no meaning as a buffer. */
    RemoteRegion receive() throws IOException {
        while (!received) {
            endpoint.await();
        }
        received = false;
        ByteBuffer message = inbox.segment().asByteBuffer();
        long address = message.getLong();
        int key = message.getInt();
        long length = Integer.toUnsignedLong(message.getInt());
        endpoint.postReceive(inbox, 0, MESSAGE_BYTES);
        return new RemoteRegion(address, length, key);
    }

    void read(RemoteRegion source, Region target) throws IOException {
        endpoint.sends.read(++requests, target, 0, source.length(), source, 0);
        finish();
    }

    void write(Region source, long length, RemoteRegion target) throws IOException {
        endpoint.sends.write(++requests, source, 0, length, target, 0);
        finish();
    }

    private void send(byte[] message) throws IOException {
        endpoint.sends.sendInline(++requests, MemorySegment.ofArray(message), 0, message.length);
        finish();
    }

    private void finish() throws IOException {
        endpoint.sends.flush();
        while (endpoint.finished() < requests) {
            endpoint.await();
        }
    }

    private void onReceived(long id, long length) throws ProtocolException {
        if (length != MESSAGE_BYTES) {
            throw new ProtocolException(endpoint + " sent a message of " + length + " bytes, where rping's have "
                    + MESSAGE_BYTES + "; check that it runs verbena ping or rping");
        }
        received = true;
        mayProbe = true;
    }
}
