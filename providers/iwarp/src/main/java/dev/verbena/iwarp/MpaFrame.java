package dev.verbena.iwarp;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.io.Serial;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * An MPA Request or Reply (RFC 5044, 7.1.1; RFC 6581, 6).
 *
 * <pre>
 * 0 key   16 flags: markers, CRC, rejected, enhanced, shared memory   17 revision   18 length   20 private data
 * </pre>
 *
 * @param sharedMemory a reserved bit, by which a Reply to another Verbena end begins the {@link ShmHandshake}
 * @param enhanced the first four bytes of the private data, if the frame is enhanced
 * @param privateData the rest of it
 */
@SuppressWarnings("ArrayRecordComponent")
record MpaFrame(
        boolean reply,
        boolean markers,
        boolean crc,
        boolean rejected,
        boolean sharedMemory,
        int revision,
        @Nullable Enhanced enhanced,
        byte[] privateData) {

    static final int HEADER = 20;
    static final int MAX_PRIVATE_DATA = 512;

    private static final byte[] REQUEST_KEY = "MPA ID Req Frame".getBytes(US_ASCII);
    private static final byte[] REPLY_KEY = "MPA ID Rep Frame".getBytes(US_ASCII);
    private static final int MARKERS = 0x80;
    private static final int CRC = 0x40;
    private static final int REJECTED = 0x20;
    private static final int ENHANCED = 0x10;
    private static final int SHARED_MEMORY = 0x01;

    /** Returns how long the frame is, as far as its first {@code count} bytes tell. */
    static int lengthOf(boolean reply, byte[] bytes, int count) throws MalformedException {
        if (!hasKey(reply, bytes, count)) {
            throw new MalformedException("the peer sent no MPA " + (reply ? "reply" : "request") + "; is it an iWARP "
                    + (reply ? "server?" : "client?"));
        }
        if (count < HEADER) {
            return HEADER;
        }
        int length = Short.toUnsignedInt(ByteBuffer.wrap(bytes).getShort(18));
        if (length > MAX_PRIVATE_DATA) {
            throw new MalformedException("the peer announced " + length + " bytes of private data; MPA allows 512");
        }
        return HEADER + length;
    }

    static boolean hasKey(boolean reply, byte[] bytes, int count) {
        byte[] key = reply ? REPLY_KEY : REQUEST_KEY;
        int compared = Math.min(count, key.length);
        return Arrays.equals(bytes, 0, compared, key, 0, compared);
    }

    static MpaFrame decode(boolean reply, byte[] bytes, int count) throws MalformedException {
        if (lengthOf(reply, bytes, count) != count) {
            throw new MalformedException("the peer's MPA frame is not as long as it says");
        }
        int flags = bytes[16];
        int revision = Byte.toUnsignedInt(bytes[17]);
        if (revision != 1 && revision != 2) {
            throw new MalformedException("the peer speaks MPA revision " + revision + ", not 1 or 2");
        }
        ByteBuffer in = ByteBuffer.wrap(bytes, HEADER, count - HEADER);
        Enhanced enhanced = null;
        // In revision 1 the bit is reserved, and must not be checked.
        if (revision == 2 && (flags & ENHANCED) != 0) {
            if (in.remaining() >= Integer.BYTES) {
                enhanced = Enhanced.decode(in.getInt());
            } else if (!reply || (flags & REJECTED) == 0) {
                throw new MalformedException("the peer's enhanced MPA frame has no IRD and ORD");
            }
        }
        byte[] privateData = new byte[in.remaining()];
        in.get(privateData);
        return new MpaFrame(
                reply,
                (flags & MARKERS) != 0,
                (flags & CRC) != 0,
                reply && (flags & REJECTED) != 0,
                reply && (flags & SHARED_MEMORY) != 0,
                revision,
                enhanced,
                privateData);
    }

    MpaFrame offeringSharedMemory(boolean offers) {
        return new MpaFrame(reply, markers, crc, rejected, offers, revision, enhanced, privateData);
    }

    byte[] encode() {
        int length = (enhanced == null ? 0 : Integer.BYTES) + privateData.length;
        int flags = (markers ? MARKERS : 0)
                | (crc ? CRC : 0)
                | (rejected ? REJECTED : 0)
                | (sharedMemory ? SHARED_MEMORY : 0)
                | (enhanced == null ? 0 : ENHANCED);
        ByteBuffer out = ByteBuffer.allocate(HEADER + length)
                .put(reply ? REPLY_KEY : REQUEST_KEY)
                .put((byte) flags)
                .put((byte) revision)
                .putShort((short) length);
        if (enhanced != null) {
            out.putInt(enhanced.encode());
        }
        return out.put(privateData).array();
    }

    /** The Read depths and connection model that revision 2 adds (RFC 6581, 9). */
    record Enhanced(int ird, int ord, boolean peerToPeer, Set<ReadyToReceive> readyToReceive) {
        /** A depth that the applications agree on by themselves. */
        static final int UNSPECIFIED = 0x3FFF;

        private static final int PEER_TO_PEER = 0x8000_0000;

        static Enhanced decode(int word) {
            boolean peerToPeer = (word & PEER_TO_PEER) != 0;
            Set<ReadyToReceive> types = EnumSet.allOf(ReadyToReceive.class);
            types.removeIf(type -> !peerToPeer || (word & type.flag) == 0);
            return new Enhanced((word >>> 16) & UNSPECIFIED, word & UNSPECIFIED, peerToPeer, types);
        }

        int encode() {
            int word = (peerToPeer ? PEER_TO_PEER : 0) | ird << 16 | ord;
            for (ReadyToReceive type : readyToReceive) {
                word |= type.flag;
            }
            return word;
        }
    }

    /** The bytes are not a frame that can be answered, so the connection is simply closed (RFC 5044, 7.1.2). */
    static final class MalformedException extends IOException {
        @Serial
        private static final long serialVersionUID = 1;

        MalformedException(String message) {
            super(message);
        }
    }
}
