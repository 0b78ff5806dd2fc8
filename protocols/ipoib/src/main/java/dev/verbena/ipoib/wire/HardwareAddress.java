package dev.verbena.ipoib.wire;

import dev.verbena.Destination;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** Where an interface takes its datagrams (RFC 4391, 9.1.1). The flag for connected mode travels with it, and is no part of it. */
public record HardwareAddress(int queuePair, IpAddress gid) implements Comparable<HardwareAddress> {

    public static final int NUMBER_MASK = 0xFF_FFFF;
    private static final int RELIABLE = 0x8000_0000;

    /** Returns whether a datagram could go there. 0 and 1 are for management. */
    public static boolean isUsable(int queuePair) {
        return queuePair > 1 && queuePair < Destination.MULTICAST;
    }

    /** As crossed requests are settled (RFC 4755, 3.3). */
    @Override
    public int compareTo(HardwareAddress other) {
        return Arrays.compareUnsigned(
                new long[] {queuePair, gid.high, gid.low}, new long[] {other.queuePair, other.gid.high, other.gid.low});
    }

    /** An address as an interface announces it. */
    public record Flagged(HardwareAddress address, boolean connects) {
        static Flagged read(ByteBuffer in, int at) {
            return new Flagged(
                    new HardwareAddress(
                            in.getInt(at) & NUMBER_MASK, new IpAddress(in.getLong(at + 4), in.getLong(at + 12))),
                    (in.getInt(at) & RELIABLE) != 0);
        }

        void write(ByteBuffer out) {
            out.putInt((connects ? RELIABLE : 0) | address.queuePair)
                    .putLong(address.gid.high)
                    .putLong(address.gid.low);
        }
    }
}
