package dev.verbena.nfs.rdma;

import dev.verbena.Device;
import dev.verbena.Feature;
import java.nio.ByteBuffer;

/** The inline thresholds and the support for remote invalidation that one end announces in its private data (RFC 8797, 4). */
record InlineThresholds(int sendSize, int receiveSize, boolean invalidation) {
    /** The size of Verbena's buffers, in both directions. */
    static final int INLINE = 4096;

    private static final int MAGIC = 0xF6AB0E18;
    private static final int BYTES = 8;
    private static final int KIB = 1024;

    static InlineThresholds of(Device device) {
        return new InlineThresholds(INLINE, INLINE, device.capabilities().supports(Feature.SEND_WITH_INVALIDATE));
    }

    /** The message may stand anywhere in the data (5.2). Without one, the defaults of RFC 8166, 3.3.3 hold. */
    static InlineThresholds decode(byte[] privateData) {
        ByteBuffer in = ByteBuffer.wrap(privateData);
        for (int at = 0; at + BYTES <= privateData.length; at++) {
            if (in.getInt(at) == MAGIC && in.get(at + 4) == 1) {
                return new InlineThresholds(size(in.get(at + 6)), size(in.get(at + 7)), (in.get(at + 5) & 1) != 0);
            }
        }
        return new InlineThresholds(KIB, KIB, false);
    }

    private static int size(byte encoded) {
        return (Byte.toUnsignedInt(encoded) + 1) * KIB;
    }

    byte[] encode() {
        return ByteBuffer.allocate(BYTES)
                .putInt(MAGIC)
                .put((byte) 1)
                .put((byte) (invalidation ? 1 : 0))
                .put((byte) (sendSize / KIB - 1))
                .put((byte) (receiveSize / KIB - 1))
                .array();
    }

    /** Returns what holds for this end once it knows the other. */
    InlineThresholds agreedWith(InlineThresholds peer) {
        return new InlineThresholds(
                Math.min(sendSize, peer.receiveSize),
                Math.min(receiveSize, peer.sendSize),
                invalidation && peer.invalidation);
    }
}
