package dev.verbena.ipoib.wire;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;

/** Cuts a packet up, one fragment at a time (RFC 791, 3.2; RFC 8200, 4.5). */
public final class Fragmenter {
    private static final int MORE = 0x2000;
    private static final int END_OF_OPTIONS = 0;
    private static final byte NO_OPERATION = 1;
    private static final int COPIED = 0x80;

    private static final byte FRAGMENT = 44;
    private static final int FRAGMENT_BYTES = 8;

    private final SplittableRandom identifications;
    private int identification;
    private int done;

    public Fragmenter(long seed) {
        identifications = new SplittableRandom(seed);
    }

    public void restart() {
        done = 0;
    }

    public boolean hasMore(IpPacket packet) {
        return dataAt(packet) + done < packet.length();
    }

    private static int dataAt(IpPacket packet) {
        return packet.payloadAt()
                + (packet.isIpv6() && packet.byteAt(packet.protocolAt()) == FRAGMENT ? FRAGMENT_BYTES : 0);
    }

    /** Writes the next fragment, and returns its length. */
    public int next(IpPacket packet, int mtu, MemorySegment target, long at) {
        int header = packet.isIpv6() ? packet.payloadAt() + FRAGMENT_BYTES : packet.headerLength();
        int left = packet.length() - dataAt(packet) - done;
        int count = header + left <= mtu ? left : (mtu - header) & ~7;
        packet.copyTo(0, target, at, header);
        packet.copyTo(dataAt(packet) + done, target, at + header, count);
        if (packet.isIpv6()) {
            finishIpv6(packet, target, at, header + count, count < left);
        } else {
            finishIpv4(packet, target, at, header + count, count < left);
        }
        done += count;
        return header + count;
    }

    /** The packet may be a fragment already. */
    private void finishIpv6(IpPacket packet, MemorySegment target, long at, int length, boolean more) {
        int start = packet.payloadAt();
        if (dataAt(packet) == start) {
            identification = done == 0 ? identifications.nextInt() : identification;
            target.set(JAVA_BYTE, at + packet.protocolAt(), FRAGMENT);
            target.set(IpPacket.INT, at + start, packet.byteAt(packet.protocolAt()) << 24);
            target.set(IpPacket.INT, at + start + 4, identification);
        }
        target.set(IpPacket.CHAR, at + 4, (char) (length - IpPacket.IPV6_HEADER));
        int offset = target.get(IpPacket.CHAR, at + start + 2) + done;
        target.set(IpPacket.CHAR, at + start + 2, (char) (offset | (more ? 1 : 0)));
    }

    private void finishIpv4(IpPacket packet, MemorySegment target, long at, int length, boolean more) {
        if (done > 0) {
            blankOptions(packet, target, at);
        }
        target.set(IpPacket.CHAR, at + 2, (char) length);
        int offset = packet.charAt(IpPacket.FLAGS_AT) + done / 8;
        target.set(IpPacket.CHAR, at + IpPacket.FLAGS_AT, (char) (offset | (more ? MORE : 0)));
        target.set(IpPacket.CHAR, at + 10, '\0');
        target.set(IpPacket.CHAR, at + 10, Checksum.of(target, at, packet.headerLength(), 0));
    }

    /** Most options belong in the first fragment alone. */
    private static void blankOptions(IpPacket packet, MemorySegment target, long at) {
        int header = packet.headerLength();
        for (int start = IpPacket.IPV4_HEADER, end;
                start + 1 < header && packet.byteAt(start) != END_OF_OPTIONS;
                start = end) {
            int kind = packet.byteAt(start);
            end = start + (kind == NO_OPERATION ? 1 : Math.clamp(packet.byteAt(start + 1), 2, header - start));
            for (int index = start; index < end && (kind & COPIED) == 0; index++) {
                target.set(JAVA_BYTE, at + index, NO_OPERATION);
            }
        }
    }
}
