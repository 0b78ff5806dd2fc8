package dev.verbena.iwarp;

import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A datagram of the iWARP port mapper, as rdma-core's iwpmd speaks it.
 *
 * <pre>
 *  0  version (2 bits, 0), type (2 bits), IP version (4 bits)
 *  1  how long a mapping is valid, which iwpmd leaves at 0
 *  2  in a request, the connecting peer's mapped port
 *  4  the accepting peer's port
 *  6  the connecting peer's port
 *  8  the association handle
 * 16  the connecting peer's address; IPv4 takes the first 4 of the 16 bytes
 * 32  the accepting peer's address
 * 48  in a request, the connecting peer's mapped address, which may be missing
 * </pre>
 *
 * @param handle chosen by the connecting peer, and repeated in the other messages of the exchange
 * @param accepting the listener: as it was asked for, or in an accept and its ack, where it really is
 */
record PortMapperMessage(MessageType type, long handle, InetSocketAddress connecting, InetSocketAddress accepting) {
    static final int UDP_PORT = 3935;

    private static final int BYTES = 48;
    private static final int REQUEST_BYTES = 64;
    private static final int MAPPED_PORT = 2;
    private static final int ACCEPTING_PORT = 4;
    private static final int CONNECTING_PORT = 6;
    private static final int HANDLE = 8;
    private static final int CONNECTING_HOST = 16;
    private static final int ACCEPTING_HOST = 32;
    private static final int MAPPED_HOST = 48;

    /** Returns null for anything but a message of version 0. */
    static @Nullable PortMapperMessage parse(byte[] datagram) {
        if (datagram.length != BYTES && datagram.length != REQUEST_BYTES) {
            return null;
        }
        int ipVersion = datagram[0] & 0x0F;
        if ((datagram[0] & 0xC0) != 0 || (ipVersion != 4 && ipVersion != 6)) {
            return null;
        }
        int hostBytes = ipVersion == 4 ? 4 : 16;
        return new PortMapperMessage(
                MessageType.values()[datagram[0] >> 4],
                ByteBuffer.wrap(datagram).getLong(HANDLE),
                address(datagram, CONNECTING_HOST, hostBytes, CONNECTING_PORT),
                address(datagram, ACCEPTING_HOST, hostBytes, ACCEPTING_PORT));
    }

    private static InetSocketAddress address(byte[] datagram, int hostAt, int hostBytes, int portAt) {
        byte[] host = Arrays.copyOfRange(datagram, hostAt, hostAt + hostBytes);
        try {
            // InetAddress would turn ::ffff:a.b.c.d into IPv4, and an answer would then change its IP version.
            return new InetSocketAddress(
                    hostBytes == 4 ? InetAddress.getByAddress(host) : Inet6Address.getByAddress(null, host, -1),
                    ByteBuffer.wrap(datagram).getChar(portAt));
        } catch (UnknownHostException lengthIsRight) {
            throw new AssertionError(lengthIsRight);
        }
    }

    PortMapperMessage as(MessageType other) {
        return new PortMapperMessage(other, handle, connecting, accepting);
    }

    /** This device moves no port of its own, so in a request the mapped address is the connecting one. */
    @SuppressWarnings("EnumOrdinal")
    byte[] encode() {
        byte[] own = connecting.getAddress().getAddress();
        ByteBuffer out = ByteBuffer.allocate(type == MessageType.REQUEST ? REQUEST_BYTES : BYTES)
                .put(0, (byte) (type.ordinal() << 4 | (own.length == 4 ? 4 : 6)))
                .putChar(ACCEPTING_PORT, (char) accepting.getPort())
                .putChar(CONNECTING_PORT, (char) connecting.getPort())
                .putLong(HANDLE, handle)
                .put(CONNECTING_HOST, own)
                .put(ACCEPTING_HOST, accepting.getAddress().getAddress());
        if (type == MessageType.REQUEST) {
            out.putChar(MAPPED_PORT, (char) connecting.getPort()).put(MAPPED_HOST, own);
        }
        return out.array();
    }

    /** In the order of their codes. */
    enum MessageType {
        REQUEST,
        ACCEPT,
        ACK,
        REJECT
    }
}
