package dev.verbena.ipoib.wire;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * A request for a hardware address, or its reply: ARP for IPv4 (RFC 826; RFC 4391, 9.2), and neighbour discovery for IPv6 (RFC 4861;
 * RFC 4391, 9.3).
 *
 * @param sender the address whose hardware address this gives. It is unspecified in a test for duplicates
 * @param target the address that a request asks for, or to which a reply goes
 * @param overrides whether it may replace an address that is known
 */
public record ArpNdMessage(
        boolean isRequest,
        IpAddress sender,
        HardwareAddress.@Nullable Flagged hardware,
        IpAddress target,
        boolean overrides) {
    private static final int ARP_BYTES = 56;

    /** InfiniBand, IPv4, and the lengths of their addresses. The operation follows. */
    private static final long ARP_START = 0x0020_0800_1404_0000L;

    private static final int REQUEST = 1;
    private static final int REPLY = 2;
    private static final int SOLICITATION = 135;
    private static final int ADVERTISEMENT = 136;
    private static final int SOLICITED = 0x4000_0000;
    private static final int OVERRIDE = 0x2000_0000;
    private static final int SOURCE_OPTION = 1;
    private static final int TARGET_OPTION = 2;
    private static final int MESSAGE_BYTES = 24;
    private static final int OPTION_BYTES = 24;

    public static boolean isDiscovery(IpPacket packet) {
        int type = packet.isIpv6() ? packet.typeIn(IpPacket.ICMPV6) : -1;
        return type == SOLICITATION || type == ADVERTISEMENT;
    }

    /** Returns null if it is malformed. */
    public static @Nullable ArpNdMessage fromArp(byte[] message) {
        ByteBuffer in = ByteBuffer.wrap(message);
        if (message.length < ARP_BYTES
                || (in.getLong(0) != (ARP_START | REQUEST) && in.getLong(0) != (ARP_START | REPLY))) {
            return null;
        }
        MemorySegment bytes = MemorySegment.ofArray(message);
        return new ArpNdMessage(
                        in.getChar(6) == REQUEST,
                        new IpAddress().read(bytes, 28, false),
                        HardwareAddress.Flagged.read(in, 8),
                        new IpAddress().read(bytes, 52, false),
                        true)
                .ifSane();
    }

    /** Returns null if it fails the checks of RFC 4861, 7.1. */
    public static @Nullable ArpNdMessage fromDiscovery(IpPacket packet) {
        byte[] bytes = packet.toBytes();
        ByteBuffer in = ByteBuffer.wrap(bytes);
        int at = IpPacket.IPV6_HEADER;
        if (bytes.length < at + MESSAGE_BYTES
                || packet.payloadAt() != at
                || packet.byteAt(7) != 255
                || packet.byteAt(at + 1) != 0
                || Checksum.ofIcmpv6(bytes) != 0) {
            return null;
        }
        boolean isRequest = packet.byteAt(at) == SOLICITATION;
        int flags = in.getInt(at + 4);
        IpAddress subject = new IpAddress(in.getLong(at + 8), in.getLong(at + 16));
        HardwareAddress.Flagged hardware = null;
        for (int option = at + MESSAGE_BYTES, length; option < bytes.length; option += length) {
            length = option + 1 < bytes.length ? 8 * packet.byteAt(option + 1) : 0;
            boolean wanted = packet.byteAt(option) == (isRequest ? SOURCE_OPTION : TARGET_OPTION);
            if (length == 0 || length > bytes.length - option || (wanted && length != OPTION_BYTES)) {
                return null;
            }
            hardware = wanted ? HardwareAddress.Flagged.read(in, option + 4) : hardware;
        }
        IpAddress source = packet.source(new IpAddress());
        IpAddress destination = packet.destination(new IpAddress());
        if (subject.isMulticast()
                || !subject.isIpv6()
                || !source.isIpv6()
                || (isRequest
                        ? source.isUnspecified() && hardware != null
                        : destination.isMulticast() && (flags & SOLICITED) != 0)) {
            return null;
        }
        return (isRequest
                        ? new ArpNdMessage(true, source, hardware, subject, true)
                        : new ArpNdMessage(false, subject, hardware, destination, (flags & OVERRIDE) != 0))
                .ifSane();
    }

    private @Nullable ArpNdMessage ifSane() {
        return sender.isMulticast()
                        || (hardware != null
                                && !HardwareAddress.isUsable(hardware.address().queuePair()))
                ? null
                : this;
    }

    public char etherType() {
        return sender.isIpv6() ? IpPacket.IPV6 : IpPacket.ARP;
    }

    /** Returns the group that hears it, if it does not go to one neighbour. */
    public IpAddress group() {
        return !sender.isIpv6()
                ? MulticastGids.BROADCAST
                : isRequest ? MulticastGids.solicitedNodeOf(target) : MulticastGids.ALL_NODES;
    }

    /** Returns the bytes for one neighbour or, if that is null, for its {@link #group}. */
    public byte[] encode(@Nullable HardwareAddress to) {
        return sender.isIpv6() ? toDiscovery(to != null) : toArp(isRequest ? null : to);
    }

    private byte[] toArp(@Nullable HardwareAddress to) {
        byte[] message = new byte[ARP_BYTES];
        ByteBuffer out = ByteBuffer.wrap(message).putLong(ARP_START | (isRequest ? REQUEST : REPLY));
        requireNonNull(hardware).write(out);
        out.put(sender.toBytes()).put(ARP_BYTES - Integer.BYTES, target.toBytes());
        if (to != null) {
            new HardwareAddress.Flagged(to, false).write(out);
        }
        return message;
    }

    private byte[] toDiscovery(boolean unicast) {
        byte[] message = new byte[MESSAGE_BYTES + OPTION_BYTES];
        ByteBuffer out = ByteBuffer.wrap(message).putInt((isRequest ? SOLICITATION : ADVERTISEMENT) << 24);
        out.putInt(isRequest ? 0 : OVERRIDE | (unicast ? SOLICITED : 0)).put((isRequest ? target : sender).toBytes());
        out.put((byte) (isRequest ? SOURCE_OPTION : TARGET_OPTION))
                .put((byte) (OPTION_BYTES / 8))
                .putChar('\0');
        requireNonNull(hardware).write(out);
        return Icmp.inIpv6(sender, unicast ? target : group(), message);
    }
}
