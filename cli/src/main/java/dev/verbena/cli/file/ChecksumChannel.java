package dev.verbena.cli.file;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** Computes a checksum of the bytes written, and passes them on to a copy or discards them. */
public final class ChecksumChannel implements WritableByteChannel {
    /** Two polynomials, because a CRC misses every change to a block that ends in its own CRC of that kind. */
    private final CRC32 crc32 = new CRC32();

    private final CRC32C crc32c = new CRC32C();
    private final @Nullable WritableByteChannel target;

    public ChecksumChannel(@Nullable WritableByteChannel target) {
        this.target = target;
    }

    public long sum() {
        return crc32.getValue() << Integer.SIZE | crc32c.getValue();
    }

    @Override
    public int write(ByteBuffer bytes) throws IOException {
        int count = bytes.remaining();
        crc32.update(bytes.duplicate());
        crc32c.update(target == null ? bytes : bytes.duplicate());
        while (target != null && bytes.hasRemaining()) {
            target.write(bytes);
        }
        return count;
    }

    @Override
    public boolean isOpen() {
        return true;
    }

    @Override
    public void close() {}
}
