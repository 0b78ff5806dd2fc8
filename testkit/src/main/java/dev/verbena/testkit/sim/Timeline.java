package dev.verbena.testkit.sim;

import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.zip.CRC32C;

/** The time of a simulation, and a digest of all that has happened and when. */
final class Timeline {
    /** In nanoseconds. Only the scheduler moves it. */
    long elapsed;

    private final CRC32C crc = new CRC32C();
    private long digest;

    void record(long event) {
        mix(elapsed);
        mix(event);
    }

    void record(InetSocketAddress where, long event) {
        mix((long) Arrays.hashCode(where.getAddress().getAddress()) << Short.SIZE | where.getPort());
        record(event);
    }

    void record(InetSocketAddress where, byte[] bytes) {
        crc.reset();
        crc.update(bytes);
        record(where, (long) bytes.length << Integer.SIZE | crc.getValue());
    }

    private void mix(long value) {
        digest = Long.rotateLeft((digest ^ value) * 0x9E3779B97F4A7C15L, 29) + 1;
    }

    String digest() {
        return HexFormat.of().toHexDigits(digest);
    }
}
