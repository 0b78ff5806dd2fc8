package dev.verbena.common;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import java.util.function.LongConsumer;

/** Gives the bytes of a client's long write, in order. {@code done} counts the earlier ones. */
public interface ByteSource {
    /** Returns how many, which is fewer than fit only at the end. */
    int fill(long done, MemorySegment into) throws IOException;

    static ByteSource of(MemorySegment source) {
        return (done, into) -> {
            long count = Math.min(into.byteSize(), source.byteSize() - done);
            MemorySegment.copy(source, done, into, 0, count);
            return (int) count;
        };
    }

    static ByteSource of(ReadableByteChannel source, LongConsumer progress) {
        return (done, into) -> {
            ByteBuffer room = into.asByteBuffer();
            for (int count = 0; count >= 0 && room.hasRemaining(); ) {
                count = source.read(room);
            }
            progress.accept(done + room.position());
            return room.position();
        };
    }
}
