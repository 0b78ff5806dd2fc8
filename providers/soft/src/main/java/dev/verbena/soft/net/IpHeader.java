package dev.verbena.soft.net;

import java.nio.ByteBuffer;

/** Makes up the IP header of a packet, which a socket does not show (RFC 791, 3.1; RFC 8200, 3). Does not allocate. */
public final class IpHeader {
    public static final int IPV4_BYTES = 20;
    public static final int UDP = 17;
    public static final int UDP_HEADER_BYTES = 8;

    private static final int IPV6_BYTES = 40;
    private static final int DONT_FRAGMENT = 0x4000;
    private static final int HOP_LIMIT = 64;

    private IpHeader() {}

    public static int bytes(UdpAddress from, UdpAddress to) {
        return from.isIpv6() || to.isIpv6() ? IPV6_BYTES : IPV4_BYTES;
    }

    /** Appends a header to a buffer on the heap. {@code length} is that of what follows it. */
    public static void put(ByteBuffer out, UdpAddress from, UdpAddress to, int protocol, int id, int length) {
        if (bytes(from, to) == IPV6_BYTES) {
            out.putInt(0x6000_0000).putInt(length << 16 | protocol << 8 | HOP_LIMIT);
            out.putLong(from.high()).putLong(from.low()).putLong(to.high()).putLong(to.low());
        } else {
            int start = out.position();
            out.putInt(0x4500_0000 | (IPV4_BYTES + length)).putInt(id << 16 | DONT_FRAGMENT);
            out.putInt(HOP_LIMIT << 24 | protocol << 16)
                    .putInt((int) from.low())
                    .putInt((int) to.low());
            out.putShort(start + 10, checksumOf(sum(out.array(), out.arrayOffset() + start, IPV4_BYTES)));
        }
    }

    /** Adds up 16-bit words, with a zero after an odd byte (RFC 1071). */
    public static long sum(byte[] bytes, int offset, int length) {
        long sum = 0;
        int end = offset + length;
        for (int at = offset; at + 1 < end; at += 2) {
            sum += (bytes[at] & 0xFF) << 8 | (bytes[at + 1] & 0xFF);
        }
        return length % 2 == 0 ? sum : sum + ((bytes[end - 1] & 0xFF) << 8);
    }

    public static short checksumOf(long sum) {
        while (sum > 0xFFFF) {
            sum = (sum & 0xFFFF) + (sum >>> 16);
        }
        return (short) ~sum;
    }
}
