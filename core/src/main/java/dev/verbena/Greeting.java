package dev.verbena;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The private data by which two ends agree on flow control.
 *
 * <pre>
 * 0 "VRBN"   4 version   5 length of the user's data   6 receives   8 receive size   12 the user's data
 * </pre>
 */
final class Greeting {
    private static final int MAGIC = 0x5652424E;
    private static final byte VERSION = 1;
    private static final int BYTES = 12;

    final int receives;
    final int receiveSize;
    final byte[] userData;

    Greeting(int receives, int receiveSize, byte[] userData) {
        this.receives = receives;
        this.receiveSize = receiveSize;
        this.userData = userData;
    }

    /** Returns null unless the data is a valid greeting, which zeros may follow. */
    static @Nullable Greeting decode(byte[] privateData) {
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
        return new Greeting(receives, receiveSize, userData);
    }

    /** Returns a peer as its application presents it, without the greeting. */
    PeerInfo strip(PeerInfo peer) {
        return new PeerInfo(peer.localAddress(), peer.address(), userData, peer.inboundReads(), peer.outboundReads());
    }

    byte[] encode() {
        return ByteBuffer.allocate(BYTES + userData.length)
                .putInt(MAGIC)
                .put(VERSION)
                .put((byte) userData.length)
                .putShort((short) receives)
                .putInt(receiveSize)
                .put(userData)
                .array();
    }
}
