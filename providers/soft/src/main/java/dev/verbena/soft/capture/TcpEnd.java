package dev.verbena.soft.capture;

import dev.verbena.soft.net.IpHeader;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Makes up the segments that one end of a TCP connection sends (RFC 9293, 3.1), as if none were ever lost. */
final class TcpEnd {
    private static final int HEADER = 20;

    static final int MAX_PAYLOAD = 0xFFFF - IpHeader.IPV4_BYTES - HEADER;

    private static final int PROTOCOL = 6;
    private static final int CHECKSUM_AT = 16;
    private static final int FIN = 0x01;
    private static final int SYN = 0x02;
    private static final int RST = 0x04;
    private static final int PSH = 0x08;
    private static final int ACK = 0x10;

    /** The largest segment and the largest window scale, so that a reader never finds a limit overstepped. */
    private static final byte[] SYN_OPTIONS = {2, 4, (byte) (MAX_PAYLOAD >> 8), (byte) MAX_PAYLOAD, 1, 3, 3, 14};

    private static final short WINDOW = (short) 0xFFFF;
    private static final int MAX_UNACKNOWLEDGED = 1 << 20;
    private static final byte[] NOTHING = {};

    final TcpEnd peer;

    final PcapWriter writer;
    private final Flow flow;
    private int next;
    private int acknowledged;
    private boolean finished;

    /** Makes the end that {@code flow} starts at and, if that is null, its peer. */
    TcpEnd(CaptureFile file, Flow flow, @Nullable TcpEnd peer) {
        this.writer = file.writer;
        this.flow = flow;
        next = file.nextInitialSequence();
        this.peer = peer != null ? peer : new TcpEnd(file, flow.reversed(), this);
    }

    void connect() {
        signal(SYN);
    }

    void accept() {
        signal(SYN | ACK);
        peer.signal(ACK);
    }

    /** Sends the start of an array, in one segment if it fits. */
    void send(byte[] bytes, int length) {
        for (int offset = 0; offset < length; offset += MAX_PAYLOAD) {
            segment(PSH | ACK, bytes, offset, Math.min(length - offset, MAX_PAYLOAD));
        }
        if (next - acknowledged >= MAX_UNACKNOWLEDGED) {
            peer.signal(ACK);
        }
    }

    /** Sends a FIN, unless it has before. */
    void finish() {
        if (!finished) {
            finished = true;
            signal(FIN | ACK);
            peer.signal(ACK);
        }
    }

    void reset() {
        signal(RST | ACK);
    }

    private void signal(int flags) {
        segment(flags, NOTHING, 0, 0);
    }

    private void segment(int flags, byte[] payload, int offset, int length) {
        byte[] options = (flags & SYN) != 0 ? SYN_OPTIONS : NOTHING;
        int size = HEADER + options.length;
        ByteBuffer header = ByteBuffer.allocate(size)
                .putShort((short) flow.from().port())
                .putShort((short) flow.to().port())
                .putInt(next)
                .putInt((flags & ACK) != 0 ? peer.next : 0)
                .putShort((short) ((size / 4) << 12 | flags))
                .putShort(WINDOW)
                .putInt(0)
                .put(options);
        byte[] headers = flow.headers(PROTOCOL, 0, header.array(), CHECKSUM_AT, payload, offset, length);
        writer.write(headers, payload, offset, length);
        next += (flags & (SYN | FIN)) != 0 ? 1 : length;
        peer.acknowledged = peer.next;
    }
}
