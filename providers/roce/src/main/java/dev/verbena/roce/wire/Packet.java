package dev.verbena.roce.wire;

import dev.verbena.soft.net.Incoming;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/**
 * A view of a received packet, reused for the next. Which accessors apply follows from its {@link BthOpcode}.
 *
 * <pre>
 * BTH        0 opcode   1 SE:1 MigReq:1 PadCnt:2 TVer:4   2 P_Key   5 destination QPN   8 AckReq:1   9 PSN
 * RETH       0 virtual address   8 R_Key   12 DMA length
 * AtomicETH  0 virtual address   8 R_Key   12 swap or add data   20 compare data
 * AETH       0 syndrome   1 MSN   (4 AtomicAckETH: the original data)
 * DETH       0 Q_Key   5 source QPN
 * </pre>
 */
public final class Packet {
    public static final int BTH_BYTES = 12;
    public static final int MAX_MTU = 4096;

    /** The most that surrounds a payload: IPv6, UDP, BTH, the longest extension, and the ICRC. */
    public static final int MAX_OVERHEAD = 40 + 8 + BTH_BYTES + 20 + Icrc.BYTES;

    public static final int MASK_24 = 0xFFFFFF;
    public static final int DEFAULT_P_KEY = 0xFFFF;
    public static final int SOLICITED_EVENT = 0x80;

    private static final int FULL_MEMBER = 0x8000;

    private ByteBuffer bytes = ByteBuffer.allocate(0);
    private MemorySegment memory = MemorySegment.NULL;
    private BthOpcode opcode = BthOpcode.ACKNOWLEDGE;
    private int start;
    private int length;
    private int payloadLength;

    /** Returns whether a datagram's length is possible for a packet. Its ICRC cannot be located otherwise. */
    public static boolean hasValidLength(int length) {
        return length >= BTH_BYTES + Icrc.BYTES && length <= MAX_MTU + MAX_OVERHEAD && length % 4 == 0;
    }

    /** Points this view at a datagram of a valid length. Returns false if its headers are malformed. */
    public boolean wrap(Incoming datagram) {
        bytes = datagram.bytes();
        memory = datagram.memory();
        start = datagram.offset();
        length = datagram.length();
        BthOpcode found = BthOpcode.of(bytes.get(start));
        int flags = bytes.get(start + 1);
        if (found == null || (flags & 0x0F) != 0) {
            return false;
        }
        opcode = found;
        payloadLength = length - found.headerBytes - (flags >> 4 & 3) - Icrc.BYTES;
        return payloadLength >= 0 && payloadLength <= (found.hasPayload() ? MAX_MTU : 0);
    }

    public BthOpcode opcode() {
        return opcode;
    }

    /** Returns whether it belongs to the Unreliable Connection service. */
    public boolean isUc() {
        return Byte.toUnsignedInt(bytes.get(start)) >>> 5 == BthOpcode.UC >>> 5;
    }

    public int length() {
        return length;
    }

    public boolean isSolicited() {
        return (bytes.get(start + 1) & SOLICITED_EVENT) != 0;
    }

    public boolean isInDefaultPartition() {
        return isDefaultPartition(Short.toUnsignedInt(bytes.getShort(start + 2)));
    }

    public int token() {
        return BthToken.read(bytes, start);
    }

    public static boolean isDefaultPartition(int pKey) {
        return (pKey | FULL_MEMBER) == DEFAULT_P_KEY;
    }

    public int destQpn() {
        return bytes.getInt(start + 4) & MASK_24;
    }

    public boolean ackReq() {
        return bytes.get(start + 8) < 0;
    }

    /** Returns the PSN as a count that does not wrap: the one that is nearest to {@code reference}. */
    public long psnNear(long reference) {
        return reference + ((bytes.getInt(start + 8) - (int) reference) << Byte.SIZE >> Byte.SIZE);
    }

    public long virtualAddress() {
        return bytes.getLong(start + BTH_BYTES);
    }

    public int rkey() {
        return bytes.getInt(start + BTH_BYTES + 8);
    }

    public long dmaLength() {
        return Integer.toUnsignedLong(bytes.getInt(start + BTH_BYTES + 12));
    }

    public long swapOrAddData() {
        return bytes.getLong(start + BTH_BYTES + 12);
    }

    public long compareData() {
        return bytes.getLong(start + BTH_BYTES + 20);
    }

    public int syndrome() {
        return bytes.get(start + BTH_BYTES) & 0x7F;
    }

    public long originalData() {
        return bytes.getLong(start + BTH_BYTES + 4);
    }

    public int qKey() {
        return bytes.getInt(start + BTH_BYTES);
    }

    public int sourceQpn() {
        return bytes.getInt(start + BTH_BYTES + 4) & MASK_24;
    }

    /** Returns the immediate data (ImmDt) or the R_Key to invalidate (IETH), and 0 if there is neither. */
    public int immDtOrIeth() {
        return opcode.lastHeader == BthOpcode.LastHeader.NONE ? 0 : bytes.getInt(payloadOffset() - Integer.BYTES);
    }

    public MemorySegment memory() {
        return memory;
    }

    public int payloadOffset() {
        return start + opcode.headerBytes;
    }

    public int payloadLength() {
        return payloadLength;
    }

    /** Returns how many packets, and so PSNs, a message takes. */
    public static long psnCount(long length, int mtu) {
        return length <= mtu ? 1 : (length + mtu - 1) >>> Integer.numberOfTrailingZeros(mtu);
    }
}
