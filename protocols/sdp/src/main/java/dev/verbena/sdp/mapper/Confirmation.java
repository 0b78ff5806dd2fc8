package dev.verbena.sdp.mapper;

import java.io.DataInputStream;
import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.Arrays;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Has a server's own port confirm what its mapper has said. Any user of the server's host can bind a mapper's port, but only the server can speak on its own.
 *
 * <ol>
 *   <li>The client binds a second socket to a {@linkplain #isProbePort probe's port}, and announces its address to the mapper: the length of the IP address (1), that address, and the port (2).
 *   <li>The mapper has its {@link Confirmer} expect that address, and answers with one byte.
 *   <li>The client connects the second socket to the server's port, and ends its stream at once.
 *   <li>The server keeps that connection from its program, and sends the mapping on it.
 * </ol>
 *
 * <p>If the mapper lies, a plain server gets one empty connection.
 */
final class Confirmation {
    private static final int FIRST_PROBE_PORT = 20_000;
    private static final int PROBE_PORTS = 10_000;
    private static final int BIND_ATTEMPTS = 32;

    private Confirmation() {}

    /**
     * Any user of a client's host can announce any port. These lie below the ephemeral ports of Linux, macOS and Windows, so that a plain
     * client does not get one by chance.
     */
    static boolean isProbePort(int port) {
        return port >= FIRST_PROBE_PORT && port < FIRST_PROBE_PORT + PROBE_PORTS;
    }

    static void bindProbe(Socket probe, InetAddress local) throws IOException {
        for (int attempt = 0; attempt < BIND_ATTEMPTS; attempt++) {
            try {
                probe.bind(new InetSocketAddress(
                        local, FIRST_PROBE_PORT + ThreadLocalRandom.current().nextInt(PROBE_PORTS)));
            } catch (BindException taken) {
                continue;
            }
            // Set only now, it lets a server that starts meanwhile have the port, but no other probe.
            probe.setReuseAddress(true);
            return;
        }
        throw new ConnectException("this host has no free port for the check");
    }

    /** The client's part. {@code mapper} is the connection on which the mapping has come. */
    static void require(SelectorProvider jdk, Socket mapper, InetSocketAddress server, PortMapping mapping, int millis)
            throws IOException {
        try (SocketChannel channel = jdk.openSocketChannel()) {
            Socket probe = channel.socket();
            // A reset leaves no TIME_WAIT, which would keep the port that is bound here.
            probe.setSoLinger(true, 0);
            probe.setSoTimeout(millis);
            if (!mapping.servesTcp()) {
                requireNoRival(probe, server, mapping, millis);
                return;
            }
            bindProbe(probe, mapper.getLocalAddress());
            mapper.getOutputStream().write(encode((InetSocketAddress) probe.getLocalSocketAddress()));
            if (mapper.getInputStream().read() < 0) {
                throw new ConnectException("the server is busy, or this host's address is translated on the way");
            }
            probe.connect(server, millis);
            probe.shutdownOutput();
            if (!Arrays.equals(probe.getInputStream().readNBytes(PortMapping.BYTES), mapping.encode())) {
                throw new IOException("it has another answer");
            }
        }
    }

    /** A server of SDP alone may name no other port than its own, and must not take the clients of a server on TCP. */
    private static void requireNoRival(Socket probe, InetSocketAddress server, PortMapping mapping, int millis)
            throws IOException {
        if (!mapping.namesOnlyItsOwnPort()) {
            throw new IOException("the mapper names another port");
        }
        // There, SDP's listener is the one on the TCP port.
        if (mapping.isIwarp()) {
            return;
        }
        try {
            probe.connect(server, millis);
        } catch (ConnectException nobodyListens) {
            return;
        }
        throw new IOException("it serves TCP, which the mapper denies");
    }

    private static byte[] encode(InetSocketAddress announced) {
        byte[] host = announced.getAddress().getAddress();
        return ByteBuffer.allocate(1 + host.length + Character.BYTES)
                .put((byte) host.length)
                .put(host)
                .putChar((char) announced.getPort())
                .array();
    }

    static InetSocketAddress readAnnouncement(DataInputStream in) throws IOException {
        return new InetSocketAddress(InetAddress.getByAddress(in.readNBytes(in.readUnsignedByte())), in.readChar());
    }
}
