package dev.verbena;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;

/** The 40 bytes before each received datagram: an IPv6 header, or 20 unused bytes and an IPv4 header. */
public final class NetworkHeader {
    public static final int BYTES = 40;

    private static final int IPV4_AT = 20;

    private NetworkHeader() {}

    /** Returns who sent the datagram whose buffer starts at {@code offset}. */
    public static InetAddress source(MemorySegment buffer, long offset) {
        return address(buffer.asSlice(offset, BYTES), 8, 32);
    }

    /** Returns this device's address, or the multicast group that the datagram went to. */
    public static InetAddress destination(MemorySegment buffer, long offset) {
        return address(buffer.asSlice(offset, BYTES), 24, 36);
    }

    private static InetAddress address(MemorySegment header, long ipv6At, long ipv4At) {
        boolean ipv6 = (header.get(JAVA_BYTE, 0) & 0xF0) == 0x60 && !endsWithIpv4(header);
        try {
            return InetAddress.getByAddress(
                    (ipv6 ? header.asSlice(ipv6At, 16) : header.asSlice(ipv4At, 4)).toArray(JAVA_BYTE));
        } catch (UnknownHostException lengthIsRight) {
            throw new AssertionError(lengthIsRight);
        }
    }

    /** An adapter may leave anything in the unused bytes, so only the checksum tells the two versions apart. */
    private static boolean endsWithIpv4(MemorySegment header) {
        ByteBuffer bytes = ByteBuffer.wrap(header.toArray(JAVA_BYTE));
        int sum = 0;
        for (int at = IPV4_AT; at < BYTES; at += Short.BYTES) {
            sum += bytes.getChar(at);
        }
        return bytes.get(IPV4_AT) == 0x45 && sum % 0xFFFF == 0;
    }
}
