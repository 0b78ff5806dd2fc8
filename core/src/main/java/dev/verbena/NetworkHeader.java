package dev.verbena;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteOrder;

/** The 40 bytes before each received datagram: an IPv6 header, or 20 unused bytes and an IPv4 header. */
public final class NetworkHeader {
    public static final int BYTES = 40;

    private static final int IPV4_AT = 20;
    private static final ValueLayout.OfChar CHAR = ValueLayout.JAVA_CHAR_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    private static final ValueLayout.OfLong LONG = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);

    private NetworkHeader() {}

    /** Returns who sent the datagram whose buffer starts at {@code offset}. */
    public static InetAddress source(MemorySegment buffer, long offset) {
        return address(buffer, offset, 8, 32);
    }

    /** Returns this device's address, or the multicast group that the datagram went to. */
    public static InetAddress destination(MemorySegment buffer, long offset) {
        return address(buffer, offset, 24, 36);
    }

    /** Returns the first half of the sender's GID, without allocating. An IPv4 address has the GID {@code ::ffff:a.b.c.d}. */
    public static long sourceGidHigh(MemorySegment buffer, long offset) {
        return isIpv6(buffer, offset) ? buffer.get(LONG, offset + 8) : 0;
    }

    /** Returns the second half. */
    public static long sourceGidLow(MemorySegment buffer, long offset) {
        return isIpv6(buffer, offset)
                ? buffer.get(LONG, offset + 16)
                : (0xFFFFL << 32) | (buffer.get(LONG, offset + 32) >>> 32);
    }

    private static InetAddress address(MemorySegment buffer, long offset, long ipv6At, long ipv4At) {
        MemorySegment header = buffer.asSlice(offset, BYTES);
        try {
            return InetAddress.getByAddress(
                    (isIpv6(header, 0) ? header.asSlice(ipv6At, 16) : header.asSlice(ipv4At, 4)).toArray(JAVA_BYTE));
        } catch (UnknownHostException lengthIsRight) {
            throw new AssertionError(lengthIsRight);
        }
    }

    /** An adapter may leave anything in the unused bytes, so only the checksum tells the two versions apart. */
    private static boolean isIpv6(MemorySegment buffer, long offset) {
        if ((buffer.get(JAVA_BYTE, offset) & 0xF0) != 0x60) {
            return false;
        }
        int sum = 0;
        for (int at = IPV4_AT; at < BYTES; at += Short.BYTES) {
            sum += buffer.get(CHAR, offset + at);
        }
        return buffer.get(JAVA_BYTE, offset + IPV4_AT) != 0x45 || sum % 0xFFFF != 0;
    }
}
