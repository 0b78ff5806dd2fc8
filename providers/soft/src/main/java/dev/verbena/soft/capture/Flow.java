package dev.verbena.soft.capture;

import java.net.InetSocketAddress;
import java.nio.ByteBuffer;

/** One direction between two ports, and the IP header of its packets (RFC 791, 3.1; RFC 8200, 3). */
record Flow(InetSocketAddress from, InetSocketAddress to) {
    private static final int IPV4_HEADER = 20;
    private static final int IPV6_HEADER = 40;

    /** The most that follows the IP header of one packet, in either version. */
    static final int MAX_CONTENT = 0xFFFF - IPV4_HEADER;

    private static final int IPV4_CHECKSUM_AT = 10;
    private static final int DONT_FRAGMENT = 0x4000;
    private static final byte HOP_LIMIT = 64;

    Flow reversed() {
        return new Flow(to, from);
    }

    /**
     * Returns the IP header followed by a TCP or UDP header, with the checksums of both.
     *
     * @param checksumAt where in {@code transport} its checksum belongs, which is 0 so far
     */
    byte[] headers(int protocol, int id, byte[] transport, int checksumAt, byte[] payload, int offset, int length) {
        int content = transport.length + length;
        byte[] source = from.getAddress().getAddress();
        byte[] destination = to.getAddress().getAddress();
        ByteBuffer out;
        if (source.length == 4 && destination.length == 4) {
            out = ByteBuffer.allocate(IPV4_HEADER + transport.length)
                    .putInt(0x4500_0000 | (IPV4_HEADER + content))
                    .putInt(id << Short.SIZE | DONT_FRAGMENT)
                    .put(HOP_LIMIT)
                    .put((byte) protocol)
                    .putShort((short) 0)
                    .put(source)
                    .put(destination);
            out.putShort(IPV4_CHECKSUM_AT, checksumOf(sum(out.array(), 0, IPV4_HEADER)));
        } else {
            source = asIpv6(source);
            destination = asIpv6(destination);
            out = ByteBuffer.allocate(IPV6_HEADER + transport.length)
                    .putInt(0x6000_0000)
                    .putShort((short) content)
                    .put((byte) protocol)
                    .put(HOP_LIMIT)
                    .put(source)
                    .put(destination);
        }
        long pseudoHeader =
                sum(source, 0, source.length) + sum(destination, 0, destination.length) + protocol + content;
        short checksum = checksumOf(pseudoHeader + sum(transport, 0, transport.length) + sum(payload, offset, length));
        int transportAt = out.position();
        return out.put(transport).putShort(transportAt + checksumAt, checksum).array();
    }

    private static byte[] asIpv6(byte[] address) {
        return address.length == 16
                ? address
                : ByteBuffer.allocate(16).putLong(0).putInt(0xFFFF).put(address).array();
    }

    /** Adds up 16-bit words, with a zero after an odd byte (RFC 1071). */
    private static long sum(byte[] bytes, int offset, int length) {
        long sum = 0;
        int end = offset + length;
        for (int at = offset; at + 1 < end; at += 2) {
            sum += (bytes[at] & 0xFF) << 8 | (bytes[at + 1] & 0xFF);
        }
        return length % 2 == 0 ? sum : sum + ((bytes[end - 1] & 0xFF) << 8);
    }

    private static short checksumOf(long sum) {
        while (sum > 0xFFFF) {
            sum = (sum & 0xFFFF) + (sum >>> 16);
        }
        return (short) ~sum;
    }
}
