package dev.verbena.ipoib.link;

import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.IpPacket;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The private data of every message that sets a connection up (RFC 4755, 6).
 *
 * @param udQpn the number of the sender's UD queue pair
 * @param receiveMtu with the frame's header
 */
record CmPrivateData(int udQpn, int receiveMtu) {
    /** What the smallest datagram holds. */
    private static final int LEAST_SIZE = 256;

    /** Returns null if it is malformed. */
    static @Nullable CmPrivateData parse(byte[] data) {
        ByteBuffer in = ByteBuffer.wrap(Arrays.copyOf(data, Long.BYTES));
        CmPrivateData privateData = new CmPrivateData(in.getInt() & HardwareAddress.NUMBER_MASK, (int)
                Math.min(Integer.toUnsignedLong(in.getInt()), IpPacket.FRAME_HEADER + LinkEngine.CONNECTED_MTU));
        return HardwareAddress.isUsable(privateData.udQpn) && privateData.receiveMtu >= LEAST_SIZE ? privateData : null;
    }

    byte[] toBytes() {
        return ByteBuffer.allocate(Long.BYTES).putInt(udQpn).putInt(receiveMtu).array();
    }
}
