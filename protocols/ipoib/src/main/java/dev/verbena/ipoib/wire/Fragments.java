package dev.verbena.ipoib.wire;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;

/** Cuts an IPv4 packet up, one fragment at a time (RFC 791, 3.2). */
public final class Fragments {
    private static final int MORE = 0x2000;
    private static final int END_OF_OPTIONS = 0;
    private static final byte NO_OPERATION = 1;
    private static final int COPIED = 0x80;

    private int done;

    public void restart() {
        done = 0;
    }

    public boolean hasMore(Packet packet) {
        return packet.headerLength() + done < packet.length();
    }

    /** Writes the next fragment, and returns its length. */
    public int next(Packet packet, int mtu, MemorySegment target, long at) {
        int header = packet.headerLength();
        int left = packet.length() - header - done;
        int count = header + left <= mtu ? left : (mtu - header) & ~7;
        packet.copyTo(0, target, at, header);
        packet.copyTo(header + done, target, at + header, count);
        if (done > 0) {
            blankOptions(packet, target, at);
        }
        target.set(Packet.CHAR, at + 2, (char) (header + count));
        target.set(Packet.CHAR, at + Packet.FLAGS_AT, (char)
                ((packet.charAt(Packet.FLAGS_AT) + done / 8) | (count < left ? MORE : 0)));
        target.set(Packet.CHAR, at + 10, '\0');
        target.set(Packet.CHAR, at + 10, Checksum.of(target, at, header, 0));
        done += count;
        return header + count;
    }

    /** Most options belong in the first fragment alone. */
    private static void blankOptions(Packet packet, MemorySegment target, long at) {
        int header = packet.headerLength();
        for (int start = Packet.IPV4_HEADER, end;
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
