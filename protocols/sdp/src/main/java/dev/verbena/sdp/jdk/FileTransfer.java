package dev.verbena.sdp.jdk;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;

/** {@link FileChannel#transferTo} for a moved channel, where {@code sendfile} cannot serve and the JDK would copy 8 KiB at a time through the heap. Thread-safe. */
final class FileTransfer {
    /** It fits a core's cache, and little of it is read in vain when the channel is nearly full. */
    private static final int BUFFER_BYTES = 128 << 10;

    private static final Queue<ByteBuffer> SPARE = new ArrayBlockingQueue<>(16);

    private FileTransfer() {}

    /** Returns how many bytes the target took. As in the JDK, a failure behind the first of them is left for the next call. */
    static long copy(FileChannel file, long position, long count, WritableByteChannel target) throws IOException {
        ByteBuffer spare = SPARE.poll();
        ByteBuffer buffer = spare != null ? spare : ByteBuffer.allocateDirect(BUFFER_BYTES);
        long total = 0;
        try {
            while (total < count) {
                buffer.clear().limit((int) Math.min(count - total, BUFFER_BYTES));
                if (file.read(buffer, position + total) <= 0) {
                    break;
                }
                total += target.write(buffer.flip());
                if (buffer.hasRemaining()) {
                    break;
                }
            }
            return total;
        } catch (IOException e) {
            if (total == 0) {
                throw e;
            }
            return total;
        } finally {
            SPARE.offer(buffer);
        }
    }
}
