package dev.verbena.interop;

import dev.verbena.Acceptor;
import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;

/**
 * Conversations that must end badly. Each throws the reason that its connection ended with.
 *
 * <p>siw leaves out a Terminate while it is transmitting. So the roles that want one from it are servers for {@code
 * ucmatose -C 0}, which posts nothing, sends nothing and waits.
 */
final class Mistakes {
    private static final int SIZE = 64;
    private static final RemoteRegion NEVER_GRANTED = new RemoteRegion(4096, SIZE, 0x12345678);

    private Mistakes() {}

    static void reject(Device device, InetSocketAddress local) throws IOException {
        try (Acceptor acceptor = listen(device, local)) {
            acceptor.next(Raw.PATIENCE).reject("not today");
        }
    }

    static void readWithWrongKey(Device device, InetSocketAddress local) throws IOException {
        try (Connection peer = Raw.acceptOne(device, local)) {
            peer.read(NEVER_GRANTED, 0, peer.allocate(SIZE), 0, SIZE);
        }
    }

    static void writeWithWrongKey(Device device, InetSocketAddress local) throws IOException {
        try (Connection peer = Raw.acceptOne(device, local)) {
            peer.write(peer.allocate(SIZE), 0, NEVER_GRANTED, 0, SIZE);
            Raw.expectDisconnect(peer);
        }
    }

    static void sendUnasked(Device device, InetSocketAddress local) throws IOException {
        try (Connection peer = Raw.acceptOne(device, local)) {
            Raw.send(peer, 1, SIZE);
            Raw.expectDisconnect(peer);
        }
    }

    /** Asks an rping server to read a range that is granted, under a key that is one bit off. */
    static void advertiseWrongKey(Device device, InetSocketAddress server) throws IOException {
        try (Connection peer = Raw.connect(device, server)) {
            RemoteRegion granted =
                    peer.share(peer.allocate(SIZE), Access.REMOTE_READ).remote();
            ByteBuffer advertisement = ByteBuffer.allocate(16)
                    .putLong(granted.address())
                    .putInt(granted.key() ^ 1)
                    .putInt(SIZE);
            peer.send(MemorySegment.ofArray(advertisement.array()));
            Raw.expectDisconnect(peer);
        }
    }

    /** Accepts on a bare queue pair, because a {@link Connection} cannot be made to lack receives. */
    static void postNoReceive(Device device, InetSocketAddress local) throws IOException {
        QueuePair queuePair =
                device.defaultDomain().createQueuePair(QueuePairOptions.reliable(device.createCompletionQueue(1)));
        try (Acceptor acceptor = listen(device, local)) {
            acceptor.next(Raw.PATIENCE).startAccept(queuePair, Raw.PARAMETERS);
        }
        while (device.events().await(Raw.PATIENCE)) {
            if (device.events().next(Duration.ZERO).orElse(null) instanceof Event.Disconnected ended) {
                throw new RdmaException("receive", ended.failure());
            }
        }
        throw new IOException("the connection did not end; " + queuePair + " is " + queuePair.state());
    }

    private static Acceptor listen(Device device, InetSocketAddress local) throws IOException {
        Acceptor acceptor = device.connectionManager().listen(local);
        Raw.announce(acceptor.localAddress());
        return acceptor;
    }
}
