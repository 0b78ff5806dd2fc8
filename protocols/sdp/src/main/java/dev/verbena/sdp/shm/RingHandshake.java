package dev.verbena.sdp.shm;

import dev.verbena.soft.net.SharedMemory;
import dev.verbena.soft.net.UnixSocket;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.security.SecureRandom;
import java.util.HexFormat;

/**
 * Passes a connection's memory from the server to the client, through the TCP connection that then becomes its {@link Doorbell}. Each call blocks, and leaves
 * the socket so that it does not.
 *
 * <ol>
 *   <li>The server binds a Unix socket, and sends the random part of its name.
 *   <li>The client binds one to which only the server's can send, under a name that is derived from a secret, and sends the secret.
 *   <li>The server passes a sealed {@code memfd} to that name, queues the connection for its program, and rings the doorbell.
 * </ol>
 *
 * <p>So each end learns through TCP which Unix socket is its peer's, no third process can join in, and a server never takes a descriptor from a client.
 */
final class RingHandshake {
    /** A peer that takes longer is stopped or overloaded, and is better served by TCP, where the kernel answers for it. */
    static final int TIMEOUT_MILLIS = 3000;

    private static final String PREFIX = "verbena-ring1-";
    private static final int TOKEN_BYTES = 16;
    private static final SecureRandom RANDOM = new SecureRandom();

    private RingHandshake() {}

    /** The server's part, up to the passing of the memory. */
    static SharedMemory offer(SocketChannel socket) throws IOException {
        byte[] name = newToken();
        UnixSocket sender = UnixSocket.sendOnly(senderName(name));
        try {
            prepare(socket, TIMEOUT_MILLIS).write(ByteBuffer.wrap(name));
            byte[] secret = readToken(socket);
            socket.configureBlocking(false);
            return SharedMemory.createAndSend(RingStream.LAYOUT.bytes(), sender, inboxName(secret));
        } finally {
            sender.close();
        }
    }

    /** The client's part. */
    static SharedMemory take(SocketChannel socket, int stepMillis) throws IOException {
        byte[] secret = newToken();
        UnixSocket inbox =
                UnixSocket.receivingFrom(senderName(readToken(prepare(socket, stepMillis))), inboxName(secret));
        try {
            // This keeps a descriptor free for the memory. Once the server has the secret, its program gets the
            // connection.
            try (var _ = socket.provider().openSocketChannel()) {
                socket.write(ByteBuffer.wrap(secret));
                awaitDoorbell(socket);
                socket.configureBlocking(false);
            }
            return SharedMemory.receive(RingStream.LAYOUT.bytes(), inbox);
        } finally {
            inbox.close();
        }
    }

    private static void awaitDoorbell(SocketChannel socket) {
        try {
            var _ = socket.socket().getInputStream().read();
        } catch (IOException resetOrTimedOut) {
            // The server's program may have written and closed already. If the memory has come, the connection was
            // made.
        }
    }

    private static SocketChannel prepare(SocketChannel socket, int millis) throws IOException {
        socket.socket().setSoTimeout(millis);
        return socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
    }

    private static byte[] newToken() {
        byte[] token = new byte[TOKEN_BYTES];
        RANDOM.nextBytes(token);
        return token;
    }

    private static byte[] readToken(SocketChannel socket) throws IOException {
        byte[] token = new byte[TOKEN_BYTES];
        new DataInputStream(socket.socket().getInputStream()).readFully(token);
        return token;
    }

    private static String senderName(byte[] token) {
        return PREFIX + "from-" + HexFormat.of().formatHex(token);
    }

    private static String inboxName(byte[] secret) throws IOException {
        return PREFIX + UnixSocket.nameFrom(secret);
    }
}
