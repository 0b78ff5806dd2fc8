package dev.verbena.iser.wire;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32C;

/** Which CRC32C digests the PDUs of a TCP connection carry once it has logged in (RFC 7143, 11.2.3 and 13.1). */
public record Digests(boolean header, boolean data) {
    public static final Digests NONE = new Digests(false, false);

    /** The value of the keys HeaderDigest and DataDigest. */
    public static final String CRC32C = "CRC32C";

    static final int BYTES = 4;

    /** Returns the digest of some bytes as it travels, with its lowest byte first. It leaves their positions alone. */
    static ByteBuffer of(ByteBuffer first, ByteBuffer second) {
        CRC32C crc = new CRC32C();
        crc.update(first.duplicate());
        crc.update(second.duplicate());
        return ByteBuffer.allocate(BYTES).order(ByteOrder.LITTLE_ENDIAN).putInt(0, (int) crc.getValue());
    }
}
