package dev.verbena.ipoib.wire;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;

/** The Internet checksum (RFC 1071). It is 0 over bytes that hold their right one. */
final class Checksum {
    private Checksum() {}

    static char of(MemorySegment bytes, long at, int length, long start) {
        long sum = start;
        for (int index = 0; index < length; index++) {
            sum += (long) Byte.toUnsignedInt(bytes.get(JAVA_BYTE, at + index)) << (index % 2 == 0 ? 8 : 0);
        }
        while (sum > 0xFFFF) {
            sum = (sum & 0xFFFF) + (sum >> 16);
        }
        return (char) ~sum;
    }

    /** Takes a whole packet without extension headers. */
    static char ofIcmpv6(byte[] packet) {
        return of(
                MemorySegment.ofArray(packet),
                8,
                packet.length - 8,
                (long) IpPacket.ICMPV6 + packet.length - IpPacket.IPV6_HEADER);
    }
}
