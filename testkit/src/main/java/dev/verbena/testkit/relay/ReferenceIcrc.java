package dev.verbena.testkit.relay;

import java.net.Inet6Address;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32;

/** The ICRC, written from the description and sharing nothing with the device's. */
public final class ReferenceIcrc {
    private ReferenceIcrc() {}

    /** Overwrites the last four bytes of a packet, and returns it. */
    public static byte[] seal(byte[] packet, InetSocketAddress from, InetSocketAddress to, int id) {
        ByteBuffer covered = ByteBuffer.allocate(56 + packet.length).putLong(-1);
        byte ones = -1;
        if (to.getAddress() instanceof Inet6Address) {
            covered.putInt(0x6FFFFFFF)
                    .putShort((short) (8 + packet.length))
                    .put((byte) 17)
                    .put(ones);
        } else {
            covered.put((byte) 0x45).put(ones).putShort((short) (28 + packet.length));
            covered.putShort((short) id)
                    .putShort((short) 0x4000)
                    .put(ones)
                    .put((byte) 17)
                    .putShort(ones);
        }
        covered.put(from.getAddress().getAddress()).put(to.getAddress().getAddress());
        covered.putShort((short) from.getPort()).putShort((short) to.getPort());
        covered.putShort((short) (8 + packet.length)).putShort(ones);
        int start = covered.position();
        covered.put(packet, 0, packet.length - 4).put(start + 4, ones);
        CRC32 crc = new CRC32();
        crc.update(covered.flip());
        ByteBuffer.wrap(packet).order(ByteOrder.LITTLE_ENDIAN).putInt(packet.length - 4, (int) crc.getValue());
        return packet;
    }
}
