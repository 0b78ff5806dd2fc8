package dev.verbena.roce.cm;

import dev.verbena.ConnectParameters;
import dev.verbena.soft.net.UdpAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * IP addressing for the CM, as rdma_cm does it. The service ID holds the port space and the destination port, and this header
 * at the start of the private data holds the rest.
 *
 * <pre>
 * 0 version   1 IP version:4   2 source port   4 source address   20 destination address
 * </pre>
 */
public final class IpCmHeader {
    public static final int BYTES = 36;

    private static final long TCP_PORT_SPACE = 0x0106_0000;
    private static final long UDP_PORT_SPACE = 0x0111_0000;

    private IpCmHeader() {}

    static long serviceId(int port, boolean datagrams) {
        return (datagrams ? UDP_PORT_SPACE : TCP_PORT_SPACE) | port;
    }

    /**
     * Returns the private data of a REQ or SIDR_REQ: this header and then the application's data. A raw service ID has no
     * header.
     */
    static byte[] wrap(ConnectParameters parameters, UdpAddress from, int sourcePort, UdpAddress to) {
        byte[] data = parameters.privateData();
        return parameters.serviceId().isPresent()
                ? data
                : put(ByteBuffer.allocate(BYTES + data.length), from, sourcePort, to)
                        .put(data)
                        .array();
    }

    private static ByteBuffer put(ByteBuffer out, UdpAddress from, int sourcePort, UdpAddress to) {
        // Unlike in a GID, only zeros come before an IPv4 address.
        long mask = to.isIpv6() ? -1 : 0xFFFF_FFFFL;
        return out.put((byte) 0)
                .put((byte) ((to.isIpv6() ? 6 : 4) << 4))
                .putShort((short) sourcePort)
                .putLong(from.high())
                .putLong(from.low() & mask)
                .putLong(to.high())
                .putLong(to.low() & mask);
    }

    /** Returns the source port, or -1 unless the header is valid and has the addresses that the packet had. */
    static int sourcePort(byte[] privateData, UdpAddress from, UdpAddress to) {
        int port = ByteBuffer.wrap(privateData).getChar(2);
        byte[] expected = put(ByteBuffer.allocate(BYTES), from, port, to).array();
        // The low bits of the first two bytes are a minor version, and reserved.
        boolean valid = (privateData[0] & 0xF0) == 0
                && (byte) (privateData[1] & 0xF0) == expected[1]
                && Arrays.equals(privateData, 2, BYTES, expected, 2, BYTES);
        return valid ? port : -1;
    }
}
