package dev.verbena.ipoib.link;

import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.Packet;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The private data of every message that sets a connection up (RFC 4755, 6).
 *
 * @param queuePair its sender's for datagrams
 * @param receiveSize with the frame's header
 */
record Offer(int queuePair, int receiveSize) {
    /** What the smallest datagram holds. */
    private static final int LEAST_SIZE = 256;

    static Offer of(Link link) {
        return new Offer(link.own.address().queuePair(), Packet.FRAME_HEADER + link.mtu);
    }

    /** Returns null if it is malformed. */
    static @Nullable Offer parse(byte[] data) {
        ByteBuffer in = ByteBuffer.wrap(Arrays.copyOf(data, Long.BYTES));
        Offer offer = new Offer(in.getInt() & HardwareAddress.NUMBER_MASK, (int)
                Math.min(Integer.toUnsignedLong(in.getInt()), Packet.FRAME_HEADER + Link.CONNECTED_MTU));
        return HardwareAddress.isUsable(offer.queuePair) && offer.receiveSize >= LEAST_SIZE ? offer : null;
    }

    byte[] toBytes() {
        return ByteBuffer.allocate(Long.BYTES)
                .putInt(queuePair)
                .putInt(receiveSize)
                .array();
    }
}
