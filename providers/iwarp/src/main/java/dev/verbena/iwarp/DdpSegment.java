package dev.verbena.iwarp;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** The header of the DDP segment that is being received. Reused, and kept so that a Terminate can quote it. */
final class DdpSegment {
    private int lengthAndControl;
    private int key;
    private long taggedOffsetOrQueueAndMsn;
    private int messageOffset;

    /** Reads the first four bytes, which tell how long the header and the FPDU are. */
    void readStart(MemorySegment in, int at) {
        lengthAndControl = in.get(Fpdu.INT, at);
    }

    void readRest(MemorySegment in, int at) {
        key = in.get(Fpdu.INT, at + 4L);
        taggedOffsetOrQueueAndMsn = in.get(Fpdu.LONG, at + 8L);
        messageOffset = isTagged() ? 0 : in.get(Fpdu.INT, at + 16L);
    }

    /** Returns the length and the header as they came. */
    byte[] toBytes() {
        ByteBuffer out = ByteBuffer.allocate(Fpdu.UNTAGGED_HEADER)
                .putInt(lengthAndControl)
                .putInt(key)
                .putLong(taggedOffsetOrQueueAndMsn)
                .putInt(messageOffset);
        return Arrays.copyOf(out.array(), headerBytes());
    }

    int fpduBytes() {
        return Fpdu.sizeOf(lengthAndControl >>> 16);
    }

    int headerBytes() {
        return isTagged() ? Fpdu.TAGGED_HEADER : Fpdu.UNTAGGED_HEADER;
    }

    /** Is negative if the ULPDU is too short for its header. */
    int payload() {
        return Fpdu.LENGTH_BYTES + (lengthAndControl >>> 16) - headerBytes();
    }

    boolean isTagged() {
        return (lengthAndControl & Fpdu.TAGGED) != 0;
    }

    boolean isLast() {
        return (lengthAndControl & Fpdu.LAST) != 0;
    }

    boolean hasDdpVersion() {
        return (lengthAndControl & Fpdu.DDP_VERSION_MASK) == Fpdu.DDP_VERSION;
    }

    boolean hasRdmapVersion() {
        return (lengthAndControl & Fpdu.RDMAP_VERSION_MASK) == Fpdu.RDMAP_VERSION;
    }

    int opcode() {
        return lengthAndControl & Fpdu.OPCODE_MASK;
    }

    /** Returns whether the payload is application data, and not the body of an RDMAP control message. */
    boolean carriesData() {
        return isTagged() || Rdmap.isSend(opcode());
    }

    int key() {
        return key;
    }

    long taggedOffset() {
        return taggedOffsetOrQueueAndMsn;
    }

    int queue() {
        return (int) (taggedOffsetOrQueueAndMsn >>> 32);
    }

    int msn() {
        return (int) taggedOffsetOrQueueAndMsn;
    }

    long messageOffset() {
        return Integer.toUnsignedLong(messageOffset);
    }

    /** Returns a violation that quotes this segment. */
    ProtocolViolation violates(TerminateCode fault, String detail) {
        return new ProtocolViolation(fault, detail, toBytes());
    }
}
