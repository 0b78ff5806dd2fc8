package dev.verbena.roce;

import dev.verbena.soft.net.Incoming;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/**
 * A view of a received packet, reused for the next. Which accessors apply follows from its {@link Operation}.
 *
 * <pre>
 * BTH        0 opcode   1 solicited:1 migrated:1 pad:2 version:4   2 P_Key   5 queue pair   8 ack request:1   9 PSN
 * RETH       0 address   8 key   12 length
 * AtomicETH  0 address   8 key   12 swap or add   20 compare
 * AETH       0 syndrome   1 MSN   (4 the former value of an atomic)
 * DETH       0 Q_Key   5 source queue pair
 * </pre>
 */
final class Packet {
    static final int BTH = 12;
    static final int MAX_MTU = 4096;

    /** The most that surrounds a payload: IPv6, UDP, BTH, the longest extension, and the ICRC. */
    static final int MAX_OVERHEAD = 40 + 8 + BTH + 20 + Icrc.BYTES;

    static final int MASK_24 = 0xFFFFFF;
    static final int DEFAULT_PARTITION = 0xFFFF;
    static final int SOLICITED = 0x80;

    private static final int FULL_MEMBER = 0x8000;

    private ByteBuffer bytes = ByteBuffer.allocate(0);
    private MemorySegment memory = MemorySegment.NULL;
    private Operation operation = Operation.ACKNOWLEDGE;
    private int start;
    private int length;
    private int payloadLength;

    /** Returns whether a datagram has the size of a packet, without which its ICRC cannot be looked for. */
    static boolean isPlausible(int length) {
        return length >= BTH + Icrc.BYTES && length <= MAX_MTU + MAX_OVERHEAD && length % 4 == 0;
    }

    /** Points at a datagram of a plausible size. Returns false if its headers make no sense. */
    boolean wrap(Incoming datagram) {
        bytes = datagram.bytes();
        memory = datagram.memory();
        start = datagram.offset();
        length = datagram.length();
        Operation found = Operation.of(bytes.get(start));
        int flags = bytes.get(start + 1);
        if (found == null || (flags & 0x0F) != 0) {
            return false;
        }
        operation = found;
        payloadLength = length - found.headerBytes - (flags >> 4 & 3) - Icrc.BYTES;
        return payloadLength >= 0 && payloadLength <= (found.hasPayload() ? MAX_MTU : 0);
    }

    Operation operation() {
        return operation;
    }

    int length() {
        return length;
    }

    boolean isSolicited() {
        return (bytes.get(start + 1) & SOLICITED) != 0;
    }

    boolean isInDefaultPartition() {
        return isDefaultPartition(Short.toUnsignedInt(bytes.getShort(start + 2)));
    }

    int token() {
        return Token.read(bytes, start);
    }

    static boolean isDefaultPartition(int key) {
        return (key | FULL_MEMBER) == DEFAULT_PARTITION;
    }

    int queuePair() {
        return bytes.getInt(start + 4) & MASK_24;
    }

    boolean asksForAck() {
        return bytes.get(start + 8) < 0;
    }

    /** Returns the PSN as a count that does not wrap: the one that is nearest to {@code reference}. */
    long psnNear(long reference) {
        return reference + ((bytes.getInt(start + 8) - (int) reference) << Byte.SIZE >> Byte.SIZE);
    }

    long address() {
        return bytes.getLong(start + BTH);
    }

    int key() {
        return bytes.getInt(start + BTH + 8);
    }

    long transferLength() {
        return Integer.toUnsignedLong(bytes.getInt(start + BTH + 12));
    }

    long operand() {
        return bytes.getLong(start + BTH + 12);
    }

    long expected() {
        return bytes.getLong(start + BTH + 20);
    }

    int syndrome() {
        return bytes.get(start + BTH) & 0x7F;
    }

    long formerValue() {
        return bytes.getLong(start + BTH + 4);
    }

    int queueKey() {
        return bytes.getInt(start + BTH);
    }

    int sourceQueuePair() {
        return bytes.getInt(start + BTH + 4) & MASK_24;
    }

    /** Returns the immediate data or the key to invalidate, and 0 if there is neither. */
    int extra() {
        return operation.extra == Operation.Extra.NONE ? 0 : bytes.getInt(payloadOffset() - Integer.BYTES);
    }

    MemorySegment memory() {
        return memory;
    }

    int payloadOffset() {
        return start + operation.headerBytes;
    }

    int payloadLength() {
        return payloadLength;
    }

    /** Returns how many packets, and so PSNs, a message takes. */
    static long countFor(long length, int mtu) {
        return length <= mtu ? 1 : (length + mtu - 1) >>> Integer.numberOfTrailingZeros(mtu);
    }
}
