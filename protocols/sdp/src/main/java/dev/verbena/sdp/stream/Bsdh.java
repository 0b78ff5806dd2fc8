package dev.verbena.sdp.stream;

import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * The Base Sockets Direct Header: the 16 bytes that start every message.
 *
 * @param bufs how many receives its sender has posted
 * @param length of the whole message
 * @param mseqAck the last sequence number that its sender has received
 */
record Bsdh(int mid, int bufs, int length, int mseq, int mseqAck) {
    static final int BYTES = 16;

    static final int HELLO = 0x00;
    static final int HELLO_ACK = 0x01;
    static final int DISCONN = 0x02;
    static final int ABORT_CONN = 0x03;
    static final int SEND_SM = 0x04;
    static final int RDMA_RD_COMPL = 0x06;
    static final int SRC_AVAIL_CANCEL = 0x08;
    static final int CH_RCV_BUF = 0x0B;
    static final int CH_RCV_BUF_ACK = 0x0C;
    static final int SRC_AVAIL = 0xFE;
    static final int DATA = 0xFF;

    /**
     * Our own use of a reserved flag, which other receivers ignore: this Data is part of a short write, and more was posted with it. TCP hands over a write of up
     * to a segment in one read, and programs rely on that. Without the flag, a reader could wake between the pieces of such a write.
     */
    private static final int MORE_FOLLOWS = 0x80;

    /** Sets that flag in a header that lies at an index. */
    static void setMoreFollows(ByteBuffer out, int at) {
        out.put(at + 1, (byte) MORE_FOLLOWS);
    }

    static boolean moreFollows(Chunk message) {
        return message.length() > BYTES
                && (message.memory.get(message.start + 1) & MORE_FOLLOWS) != 0
                && message.memory.get(message.start) == (byte) DATA;
    }

    /** Reads the header of a message that lies at an index. The standard's flags mark urgent data, which is delivered like any other. */
    static Bsdh decode(ByteBuffer in, int at, int length) throws ProtocolException {
        require(length >= BYTES, "a message is shorter than its header");
        int first = in.getInt(at);
        return new Bsdh(first >>> 24, first & 0xFFFF, in.getInt(at + 4), in.getInt(at + 8), in.getInt(at + 12));
    }

    void encode(ByteBuffer out, int at) {
        out.putInt(at, mid << 24 | bufs)
                .putInt(at + 4, length)
                .putInt(at + 8, mseq)
                .putInt(at + 12, mseqAck);
    }

    static void require(boolean condition, String otherwise) throws ProtocolException {
        if (!condition) {
            throw new ProtocolException(otherwise);
        }
    }
}
