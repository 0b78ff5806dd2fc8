package dev.verbena.sdp.mapper;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.UnknownHostException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;

/**
 * What the server on a port offers. It is the whole of a mapper's answer, in network byte order:
 *
 * <pre>
 * "VPM1"   port (2)   shared memory's port (2)   SDP's port (2)   flags (1)   length of the address (1)   SDP's address, padded (16)
 * flags:   1 the port serves plain TCP   2 SDP runs on iWARP, and not on RoCE or InfiniBand
 * </pre>
 *
 * @param shmPort 0 if there is none
 * @param sdp where SDP listens. The port is 0 if it does not
 */
public record PortMapping(int port, boolean servesTcp, int shmPort, InetSocketAddress sdp, boolean isIwarp) {
    static final int BYTES = 28;

    /** Mappers lie above Linux's ephemeral ports, where IANA assigns no service. */
    private static final int FIRST_MAPPER_PORT = 61_000;

    private static final int MAPPER_PORTS = 0x1_0000 - FIRST_MAPPER_PORT;
    /** A mapper whose port is taken tries this many in all. They lie far apart, since servers often have neighbouring ports. */
    private static final int CHOICES = 4;

    private static final int MAGIC = 0x5650_4D31;
    private static final int SERVES_TCP = 1;
    private static final int IS_IWARP = 2;

    /** Returns the addresses that a server's mapper may have, in the order in which it tries them. */
    public static List<InetSocketAddress> mappersOf(InetSocketAddress server) {
        return IntStream.range(0, CHOICES)
                .map(choice -> FIRST_MAPPER_PORT + (server.getPort() + choice * MAPPER_PORTS / CHOICES) % MAPPER_PORTS)
                .mapToObj(mapper -> new InetSocketAddress(server.getAddress(), mapper))
                .toList();
    }

    boolean namesOnlyItsOwnPort() {
        return shmPort == 0 && sdp.getPort() == port;
    }

    /** Returns whether SDP can be reached at an address of the server's host. */
    public boolean hasSdpAt(InetAddress host) {
        return sdp.getPort() != 0
                && (sdp.getAddress().isAnyLocalAddress() || sdp.getAddress().equals(host));
    }

    byte[] encode() {
        byte[] address = sdp.getAddress().getAddress();
        return ByteBuffer.allocate(BYTES)
                .putInt(MAGIC)
                .putChar((char) port)
                .putChar((char) shmPort)
                .putChar((char) sdp.getPort())
                .put((byte) ((servesTcp ? SERVES_TCP : 0) | (isIwarp ? IS_IWARP : 0)))
                .put((byte) address.length)
                .put(address)
                .array();
    }

    /** The first bytes tell another service's greeting, which may be shorter than a mapping. */
    static PortMapping read(InputStream stream) throws IOException {
        try {
            if (ByteBuffer.wrap(stream.readNBytes(Integer.BYTES)).getInt() != MAGIC) {
                throw new ProtocolException("it is no mapper's answer");
            }
            ByteBuffer in = ByteBuffer.wrap(stream.readNBytes(BYTES - Integer.BYTES));
            if (in.remaining() < BYTES - Integer.BYTES) {
                throw new BufferUnderflowException();
            }
            int port = in.getChar();
            int shmPort = in.getChar();
            int sdpPort = in.getChar();
            int flags = in.get();
            byte[] address = new byte[Byte.toUnsignedInt(in.get())];
            in.get(address);
            InetSocketAddress sdp = new InetSocketAddress(InetAddress.getByAddress(address), sdpPort);
            return new PortMapping(port, (flags & SERVES_TCP) != 0, shmPort, sdp, (flags & IS_IWARP) != 0);
        } catch (BufferUnderflowException e) {
            throw new ProtocolException("it is too short for a mapper's answer");
        } catch (UnknownHostException e) {
            throw new ProtocolException("its address is neither IPv4 nor IPv6");
        }
    }
}
