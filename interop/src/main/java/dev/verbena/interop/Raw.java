package dev.verbena.interop;

import dev.verbena.Addresses;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Listener;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.time.Duration;

/** Raw connections to C programs, with deadlines that suit an emulated machine. */
final class Raw {
    static final Duration PATIENCE = Duration.ofSeconds(60);
    static final ConnectParameters PARAMETERS = ConnectParameters.defaults().withTimeout(PATIENCE);

    private static final int RECEIVE_SIZE = 4096;
    private static final ConnectionOptions OPTIONS = ConnectionOptions.defaults()
            .raw()
            .withReceives(16, RECEIVE_SIZE)
            .withTimeout(PATIENCE)
            .withParameters(PARAMETERS);

    private Raw() {}

    static Connection connect(Device device, InetSocketAddress server) throws IOException {
        return device.connect(server, OPTIONS);
    }

    static Connection acceptOne(Device device, InetSocketAddress local) throws IOException {
        try (Listener listener = device.listen(local, OPTIONS)) {
            announce(listener.localAddress());
            return listener.accept();
        }
    }

    static void announce(InetSocketAddress local) {
        System.err.println("listening on " + Addresses.format(local));
    }

    static void send(Connection peer, int count, int size) throws IOException {
        for (int i = 0; i < count; i++) {
            peer.send(MemorySegment.ofArray(new byte[size]));
        }
    }

    static void expect(Connection peer, int count, int size) throws IOException {
        for (int i = 1; i <= count; i++) {
            long length = receive(peer);
            if (length != size) {
                throw new ProtocolException("message " + i + " of " + count + " should have " + size + " bytes, but "
                        + (length < 0 ? "the peer disconnected" : "has " + length));
            }
        }
    }

    /** Returns if the peer ends the connection in an orderly way, and throws the reason for any other end. */
    static void expectDisconnect(Connection peer) throws IOException {
        long length = receive(peer);
        if (length >= 0) {
            throw new ProtocolException("the peer should have disconnected, but sent " + length + " bytes");
        }
    }

    private static long receive(Connection peer) throws IOException {
        return peer.receive(MemorySegment.ofArray(new byte[RECEIVE_SIZE]));
    }
}
