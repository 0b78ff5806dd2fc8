package dev.verbena.roce.wire;

import dev.verbena.NetworkHeader;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import java.nio.ByteBuffer;

/**
 * Builds the 40 bytes for the global route header (GRH) at the start of a UD receive, which is the {@link NetworkHeader}. In
 * RoCEv2 they hold the IP header, of which a socket shows only the addresses and the length.
 */
public final class Grh {
    private static final int UDP = 17;
    private static final int UDP_HEADER = 8;
    private static final int IPV4_HEADER = 20;
    private static final int HOP_LIMIT = 64;
    private static final int DONT_FRAGMENT = 0x4000;

    private Grh() {}

    public static void write(ByteBuffer out, Incoming datagram) {
        UdpAddress from = datagram.from();
        UdpAddress to = datagram.to();
        int udpLength = UDP_HEADER + datagram.length();
        out.clear();
        if (to.isIpv6()) {
            out.putInt(0x6000_0000).putInt(udpLength << 16 | UDP << 8 | HOP_LIMIT);
            out.putLong(from.high()).putLong(from.low()).putLong(to.high()).putLong(to.low());
            return;
        }
        int start = NetworkHeader.BYTES - IPV4_HEADER;
        out.putLong(0).putLong(0).putInt(0);
        out.putInt(0x4500_0000 | (IPV4_HEADER + udpLength)).putInt(DONT_FRAGMENT);
        out.putInt(HOP_LIMIT << 24 | UDP << 16).putInt((int) from.low()).putInt((int) to.low());
        // RFC 1071
        int sum = 0;
        for (int at = start; at < NetworkHeader.BYTES; at += Short.BYTES) {
            sum += out.getChar(at);
            sum = (sum & 0xFFFF) + (sum >>> 16);
        }
        out.putShort(start + 10, (short) ~sum);
    }
}
