package dev.verbena.roce.wire;

import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import java.nio.ByteBuffer;
import java.util.zip.CRC32;

/**
 * The invariant CRC (ICRC), which ends each packet. It covers the IP and UDP headers too, with ones in the fields that a router may
 * change. Not thread-safe.
 *
 * <p>It also covers the IPv4 ID, which a socket does not show. So a packet passes if some ID would make it right, and that
 * leaves a check of 16 bits. On IPv6 all 32 count.
 */
public final class Icrc {
    public static final int BYTES = 4;

    private static final int POLYNOMIAL = 0xEDB88320;
    private static final int ONE = 0x8000_0000;
    private static final int UDP = 17;
    private static final int UDP_HEADER = 8;
    private static final int IPV4_HEADER = 20;
    private static final int IPV4_ID_AT = 4;
    private static final int DONT_FRAGMENT = 0x4000;

    /** For each packet length, in words, the factor that runs a CRC backwards from the packet's end to the IPv4 ID. */
    private static final int[] REWINDS = rewinds();

    private final CRC32 crc = new CRC32();
    private final ByteBuffer headers = ByteBuffer.allocate(Long.BYTES + 40 + UDP_HEADER + Packet.BTH_BYTES);

    public void write(ByteBuffer bytes, int offset, int length, UdpAddress from, UdpAddress to, int id) {
        bytes.putInt(offset + length - BYTES, Integer.reverseBytes(compute(bytes, offset, length, from, to, id)));
    }

    /** The datagram must have a {@linkplain Packet#hasValidLength valid length}. */
    public boolean isIntact(Incoming datagram) {
        ByteBuffer bytes = datagram.bytes();
        int offset = datagram.offset();
        int length = datagram.length();
        int difference = Integer.reverseBytes(bytes.getInt(offset + length - BYTES))
                ^ compute(bytes, offset, length, datagram.from(), datagram.to(), datagram.likelyId());
        // A CRC is linear, so another ID makes a difference that rewinds to those 16 bits alone.
        return difference == 0
                || (!datagram.to().isIpv6() && multiply(difference, REWINDS[length / 4]) >>> Short.SIZE == 0);
    }

    private int compute(ByteBuffer bytes, int offset, int length, UdpAddress from, UdpAddress to, int id) {
        int udpLength = UDP_HEADER + length;
        headers.clear().putLong(-1);
        if (to.isIpv6()) {
            headers.putInt(0x6FFF_FFFF).putInt(udpLength << 16 | UDP << 8 | 0xFF);
            headers.putLong(from.high()).putLong(from.low()).putLong(to.high()).putLong(to.low());
        } else {
            headers.putInt(0x45FF_0000 | (IPV4_HEADER + udpLength)).putInt(id << 16 | DONT_FRAGMENT);
            headers.putInt(0xFF00_FFFF | UDP << 16).putInt((int) from.low()).putInt((int) to.low());
        }
        headers.putInt(from.port() << 16 | to.port()).putInt(udpLength << 16 | 0xFFFF);
        headers.putInt(bytes.getInt(offset)).putLong(bytes.getLong(offset + 4) | 0xFFL << 56);
        crc.reset();
        crc.update(headers.array(), 0, headers.position());
        crc.update(bytes.limit(offset + length - BYTES).position(offset + Packet.BTH_BYTES));
        bytes.clear();
        return (int) crc.getValue();
    }

    private static int[] rewinds() {
        int[] rewinds = new int[(Packet.MAX_MTU + Packet.MAX_OVERHEAD) / 4 + 1];
        int factor = divide(ONE, IPV4_HEADER - IPV4_ID_AT + UDP_HEADER - BYTES);
        for (int words = 0; words < rewinds.length; words++) {
            rewinds[words] = factor;
            factor = divide(factor, 4);
        }
        return rewinds;
    }

    /** Runs the register backwards over some bytes of zeros. */
    private static int divide(int value, int bytes) {
        for (int bit = 0; bit < bytes * Byte.SIZE; bit++) {
            value = value < 0 ? (value ^ POLYNOMIAL) << 1 | 1 : value << 1;
        }
        return value;
    }

    /** Multiplies modulo the polynomial, in the register's order of bits. */
    private static int multiply(int a, int b) {
        int product = 0;
        for (; a != 0; a <<= 1) {
            product ^= b & a >> 31;
            b = b >>> 1 ^ (POLYNOMIAL & -(b & 1));
        }
        return product;
    }
}
