package dev.verbena.ipoib.wire;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/** A view of an IP packet, which is moved from one to the next without allocating. */
public final class IpPacket {
    /** What stands before each packet: its EtherType, and two bytes that are reserved (RFC 4391, 6). */
    public static final int FRAME_HEADER = 4;

    public static final char IPV4 = 0x0800;
    public static final char ARP = 0x0806;
    public static final char IPV6 = 0x86DD;
    public static final int LEAST_IPV6_MTU = 1280;
    public static final ValueLayout.OfChar CHAR = ValueLayout.JAVA_CHAR_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    public static final ValueLayout.OfInt INT = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    static final ValueLayout.OfLong LONG = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    static final int IPV4_HEADER = 20;
    static final int IPV6_HEADER = 40;
    static final int ICMP = 1;
    static final int IGMP = 2;
    static final int ICMPV6 = 58;
    static final int FLAGS_AT = 6;
    static final int OFFSET_MASK = 0x1FFF;
    private static final int HOP_BY_HOP = 0;
    private static final int LONGEST_IPV6_HEADERS = 128;
    private static final int DO_NOT_FRAGMENT = 0x4000;

    private MemorySegment memory = MemorySegment.NULL;
    private long at;
    private int length;
    private boolean ipv6;

    /** Returns whether the bytes start with a whole packet. */
    public boolean wrap(MemorySegment bytes, long offset, int available) {
        memory = bytes;
        at = offset;
        if (available < IPV4_HEADER) {
            return false;
        }
        int version = byteAt(0) >> 4;
        ipv6 = version == 6;
        length = ipv6 ? IPV6_HEADER + charAt(4) : charAt(2);
        return length <= available
                && (ipv6 || (version == 4 && headerLength() >= IPV4_HEADER && headerLength() <= length));
    }

    public int length() {
        return length;
    }

    public boolean isIpv6() {
        return ipv6;
    }

    public char etherType() {
        return ipv6 ? IPV6 : IPV4;
    }

    public IpAddress source(IpAddress into) {
        return addressAt(ipv6 ? 8 : 12, into);
    }

    public IpAddress destination(IpAddress into) {
        return addressAt(ipv6 ? 24 : 16, into);
    }

    IpAddress addressAt(int index, IpAddress into) {
        return into.read(memory, at + index, ipv6);
    }

    int addressBytes() {
        return ipv6 ? 16 : 4;
    }

    /** A link has to carry IPv6's least MTU, by its own means if need be (RFC 8200, 5). */
    public boolean mayBeFragmented() {
        return ipv6
                ? length <= LEAST_IPV6_MTU && payloadAt() < LONGEST_IPV6_HEADERS
                : (charAt(FLAGS_AT) & DO_NOT_FRAGMENT) == 0;
    }

    int headerLength() {
        return ipv6 ? IPV6_HEADER : 4 * (byteAt(0) & 0xF);
    }

    private boolean hasHopByHop() {
        return ipv6 && byteAt(6) == HOP_BY_HOP && length > IPV6_HEADER + 1;
    }

    /** Returns where IPv6 names the protocol of the payload. */
    int protocolAt() {
        return hasHopByHop() ? IPV6_HEADER : 6;
    }

    /** Returns where the payload starts, which may be beyond the end. */
    int payloadAt() {
        return headerLength() + (hasHopByHop() ? 8 + 8 * byteAt(IPV6_HEADER + 1) : 0);
    }

    /** Returns the type of the message if it is of that protocol, and else -1. */
    int typeIn(int protocol) {
        boolean matches = ipv6
                ? byteAt(protocolAt()) == protocol
                : byteAt(9) == protocol && (charAt(FLAGS_AT) & OFFSET_MASK) == 0;
        return matches && payloadAt() < length ? byteAt(payloadAt()) : -1;
    }

    int byteAt(int index) {
        return Byte.toUnsignedInt(memory.get(JAVA_BYTE, at + index));
    }

    int charAt(int index) {
        return memory.get(CHAR, at + index);
    }

    void copyTo(int from, MemorySegment target, long targetAt, int count) {
        MemorySegment.copy(memory, at + from, target, targetAt, count);
    }

    public byte[] toBytes() {
        return memory.asSlice(at, length).toArray(JAVA_BYTE);
    }
}
