package dev.verbena.sdp.stream;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.ProtocolException;
import java.nio.ByteOrder;

/**
 * The 16 bytes that start every message: the BSDH.
 *
 * @param buffers how many receives its sender has posted
 * @param length of the whole message
 * @param acknowledged the last sequence number that its sender has received
 */
record Header(int kind, int buffers, int length, int sequence, int acknowledged) {
    static final int BYTES = 16;

    static final int HELLO = 0x00;
    static final int HELLO_ACK = 0x01;
    static final int DISCONNECT = 0x02;
    static final int ABORT = 0x03;
    static final int SEND_SMALL = 0x04;
    static final int READ_COMPLETE = 0x06;
    static final int CANCEL_SOURCE = 0x08;
    static final int RESIZE = 0x0B;
    static final int RESIZE_ACK = 0x0C;
    static final int SOURCE_AVAILABLE = 0xFE;
    static final int DATA = 0xFF;

    static final ValueLayout.OfInt INT = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    static final ValueLayout.OfLong LONG = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);

    /** The flags mark urgent data, which is delivered like any other. */
    static Header decode(MemorySegment message) throws ProtocolException {
        require(message.byteSize() >= BYTES, "a message is shorter than its header");
        int first = message.get(INT, 0);
        return new Header(first >>> 24, first & 0xFFFF, message.get(INT, 4), message.get(INT, 8), message.get(INT, 12));
    }

    void encode(MemorySegment into) {
        into.set(INT, 0, kind << 24 | buffers);
        into.set(INT, 4, length);
        into.set(INT, 8, sequence);
        into.set(INT, 12, acknowledged);
    }

    static void require(boolean condition, String otherwise) throws ProtocolException {
        if (!condition) {
            throw new ProtocolException(otherwise);
        }
    }
}
