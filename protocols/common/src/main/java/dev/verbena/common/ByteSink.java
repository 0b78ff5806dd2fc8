package dev.verbena.common;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;
import java.util.function.LongConsumer;

/** Takes the bytes of a client's long read, in order. {@code done} counts the earlier ones. */
public interface ByteSink {
    void accept(long done, MemorySegment bytes) throws IOException;

    static ByteSink of(MemorySegment target) {
        return (done, bytes) -> MemorySegment.copy(bytes, 0, target, done, bytes.byteSize());
    }

    static ByteSink of(WritableByteChannel target, LongConsumer progress) {
        return (done, bytes) -> {
            for (ByteBuffer left = bytes.asByteBuffer(); left.hasRemaining(); ) {
                target.write(left);
            }
            progress.accept(done + bytes.byteSize());
        };
    }
}
