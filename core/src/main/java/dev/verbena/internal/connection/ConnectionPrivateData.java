package dev.verbena.internal.connection;

import dev.verbena.PeerInfo;
import dev.verbena.RemoteRegion;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The private data by which two ends agree on flow control.
 *
 * <pre>
 * 0 "VRBN"   4 version   5 length of the user's data   6 receives   8 receive size   12 the user's data
 * </pre>
 *
 * <p>The key and the address of a {@link ReadFence} may follow. A key of 0 is padding.
 */
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
record ConnectionPrivateData(
        int receives,
        int receiveSize,
        byte[] userData,
        @Nullable RemoteRegion fenceByte) {
    private static final int MAGIC = 0x5652424E;
    private static final byte VERSION = 2;
    private static final int BYTES = 12;
    private static final int LANDMARK_BYTES = 12;

    /** Returns null unless the data is a valid greeting, which zeros may follow. */
    static @Nullable ConnectionPrivateData decode(byte[] privateData) {
        ByteBuffer in = ByteBuffer.wrap(privateData);
        if (in.remaining() < BYTES || in.getInt() != MAGIC || in.get() != VERSION) {
            return null;
        }
        byte[] userData = new byte[Byte.toUnsignedInt(in.get())];
        int receives = Short.toUnsignedInt(in.getShort());
        int receiveSize = in.getInt();
        if (receives < 1 || receiveSize < 1 || userData.length > in.remaining()) {
            return null;
        }
        in.get(userData);
        int key = in.remaining() < LANDMARK_BYTES ? 0 : in.getInt();
        return new ConnectionPrivateData(
                receives, receiveSize, userData, key == 0 ? null : new RemoteRegion(in.getLong(), 1, key));
    }

    /** Returns why data is refused that {@link #decode} did not take. {@code otherwise} is for all but a greeting of another version. */
    static String whyRefused(byte[] privateData, String otherwise) {
        ByteBuffer in = ByteBuffer.wrap(privateData);
        if (in.remaining() < BYTES || in.getInt() != MAGIC || in.get(Integer.BYTES) == VERSION) {
            return otherwise;
        }
        return "the two ends speak versions " + Byte.toUnsignedInt(in.get()) + " and " + VERSION
                + " of flow control; use the same Verbena release at both";
    }

    /** Returns a peer as its application presents it, without the greeting. */
    PeerInfo strip(PeerInfo peer) {
        return new PeerInfo(peer.localAddress(), peer.address(), userData, peer.inboundReads(), peer.outboundReads());
    }

    byte[] encode() {
        ByteBuffer out = ByteBuffer.allocate(BYTES + userData.length + (fenceByte == null ? 0 : LANDMARK_BYTES))
                .putInt(MAGIC)
                .put(VERSION)
                .put((byte) userData.length)
                .putShort((short) receives)
                .putInt(receiveSize)
                .put(userData);
        if (fenceByte != null) {
            out.putInt(fenceByte.key()).putLong(fenceByte.address());
        }
        return out.array();
    }
}
