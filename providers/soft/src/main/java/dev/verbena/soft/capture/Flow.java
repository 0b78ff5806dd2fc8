package dev.verbena.soft.capture;

import dev.verbena.soft.net.IpHeader;
import dev.verbena.soft.net.UdpAddress;
import java.nio.ByteBuffer;

/** One direction between two ports, of UDP or of TCP. */
record Flow(UdpAddress from, UdpAddress to) {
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
        int transportAt = IpHeader.bytes(from, to);
        ByteBuffer out = ByteBuffer.allocate(transportAt + transport.length);
        IpHeader.put(out, from, to, protocol, id, content);
        byte[] headers = out.put(transport).array();
        // The sum starts at the two addresses, which end the IP header.
        int start = transportAt - 2 * (transportAt == IpHeader.IPV4_BYTES ? 4 : 16);
        long sum = IpHeader.sum(headers, start, headers.length - start) + IpHeader.sum(payload, offset, length);
        short checksum = IpHeader.checksumOf(sum + protocol + content);
        // In UDP, 0 means that there is no checksum (RFC 768).
        out.putShort(transportAt + checksumAt, checksum == 0 && protocol == IpHeader.UDP ? (short) 0xFFFF : checksum);
        return headers;
    }
}
