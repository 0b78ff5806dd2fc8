package dev.verbena;

import dev.verbena.internal.Checks;
import java.nio.ByteBuffer;

/**
 * A peer's memory, as named by one of its {@linkplain Grant grants}.
 *
 * @param address where the range starts for the peer's device: unsigned and opaque
 * @param key the R_Key or STag
 */
public record RemoteRegion(long address, long length, int key) {
    /** The size of the encoded form: address, length and key, big-endian. */
    public static final int BYTES = 20;

    /** The target of a Read or Write of no bytes, which needs no grant. Its key is 1, because some adapters refuse 0. */
    public static final RemoteRegion EMPTY = new RemoteRegion(0, 0, 1);

    public RemoteRegion {
        if (length < 0) {
            throw new IllegalArgumentException("a remote region cannot be " + length + " bytes long");
        }
    }

    /** Decodes what {@link #toBytes} wrote. Bytes that follow, such as a fabric's padding, are ignored. */
    public static RemoteRegion fromBytes(byte[] bytes) {
        if (bytes.length < BYTES) {
            throw new IllegalArgumentException("a remote region takes " + BYTES + " bytes, not " + bytes.length);
        }
        ByteBuffer buffer = ByteBuffer.wrap(bytes);
        return new RemoteRegion(buffer.getLong(), buffer.getLong(), buffer.getInt());
    }

    /** Encodes this for a message or for private data. */
    public byte[] toBytes() {
        return ByteBuffer.allocate(BYTES)
                .putLong(address)
                .putLong(length)
                .putInt(key)
                .array();
    }

    public RemoteRegion slice(long offset, long sliceLength) {
        Checks.range("remote region", offset, sliceLength, length);
        return new RemoteRegion(address + offset, sliceLength, key);
    }

    /** Leaves out the key, which is a secret. */
    @Override
    public String toString() {
        return "remote region of " + length + " bytes";
    }
}
