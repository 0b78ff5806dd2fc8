package dev.verbena.ipoib.wire;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Set;

/** The ICMP messages that a link makes itself. */
public final class Icmp {
    private static final int HOP_LIMIT = 255;
    private static final int HEADER = 8;
    private static final int UNREACHABLE = 3;
    private static final int HOST = 1;
    private static final int FRAGMENTATION_NEEDED = 4;
    private static final int UNREACHABLE_V6 = 1;
    private static final int ADDRESS = 3;
    private static final int TOO_BIG_V6 = 2;
    private static final int LEAST_IPV4_PACKET = 576;
    private static final Set<Integer> ERRORS = Set.of(3, 4, 5, 11, 12);

    private Icmp() {}

    /** No error answers another, or a later fragment (RFC 1122, 3.2.2; RFC 4443, 2.4). */
    public static boolean mayAnswer(IpPacket cause) {
        IpAddress source = cause.source(new IpAddress());
        int type = cause.typeIn(cause.isIpv6() ? IpPacket.ICMPV6 : IpPacket.ICMP);
        return !source.isUnspecified()
                && !source.isMulticast()
                && (cause.isIpv6()
                        ? type < 0 || type >= 128
                        : !ERRORS.contains(type) && (cause.charAt(IpPacket.FLAGS_AT) & IpPacket.OFFSET_MASK) == 0);
    }

    public static byte[] tooBig(IpPacket cause, IpAddress from, int mtu) {
        return cause.isIpv6()
                ? error(cause, from, TOO_BIG_V6, 0, mtu)
                : error(cause, from, UNREACHABLE, FRAGMENTATION_NEEDED, mtu);
    }

    public static byte[] unreachable(IpPacket cause, IpAddress from) {
        return cause.isIpv6()
                ? error(cause, from, UNREACHABLE_V6, ADDRESS, 0)
                : error(cause, from, UNREACHABLE, HOST, 0);
    }

    private static byte[] error(IpPacket cause, IpAddress from, int type, int code, int word) {
        int room = cause.isIpv6()
                ? IpPacket.LEAST_IPV6_MTU - IpPacket.IPV6_HEADER
                : LEAST_IPV4_PACKET - IpPacket.IPV4_HEADER;
        int quoted = Math.min(cause.length(), room - HEADER);
        byte[] message = new byte[HEADER + quoted];
        ByteBuffer.wrap(message).put((byte) type).put((byte) code).putInt(4, word);
        cause.copyTo(0, MemorySegment.ofArray(message), HEADER, quoted);
        IpAddress to = cause.source(new IpAddress());
        return cause.isIpv6() ? inIpv6(from, to, message) : inIpv4(from, to, message);
    }

    /** Puts a header before a message, and fills its checksum in. */
    static byte[] inIpv6(IpAddress from, IpAddress to, byte[] message) {
        byte[] packet = new byte[IpPacket.IPV6_HEADER + message.length];
        ByteBuffer out = ByteBuffer.wrap(packet)
                .putInt(6 << 28)
                .putChar((char) message.length)
                .put((byte) IpPacket.ICMPV6)
                .put((byte) HOP_LIMIT);
        out.putLong(from.high)
                .putLong(from.low)
                .putLong(to.high)
                .putLong(to.low)
                .put(message);
        out.putChar(IpPacket.IPV6_HEADER + 2, Checksum.ofIcmpv6(packet));
        return packet;
    }

    private static byte[] inIpv4(IpAddress from, IpAddress to, byte[] message) {
        byte[] packet = new byte[IpPacket.IPV4_HEADER + message.length];
        ByteBuffer out = ByteBuffer.wrap(packet)
                .putInt((0x45 << 24) | packet.length)
                .putInt(0)
                .put((byte) HOP_LIMIT)
                .put((byte) IpPacket.ICMP);
        out.putChar('\0').put(from.toBytes()).put(to.toBytes()).put(message);
        out.putChar(10, Checksum.of(MemorySegment.ofArray(packet), 0, IpPacket.IPV4_HEADER, 0));
        out.putChar(IpPacket.IPV4_HEADER + 2, Checksum.of(MemorySegment.ofArray(message), 0, message.length, 0));
        return packet;
    }
}
