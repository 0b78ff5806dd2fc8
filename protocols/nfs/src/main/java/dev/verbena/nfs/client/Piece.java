package dev.verbena.nfs.client;

import static java.util.Objects.requireNonNull;

import dev.verbena.Region;
import dev.verbena.common.BufferPool;
import dev.verbena.nfs.rpc.Request;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** One buffer of a transfer, and the call that is moving it. */
final class Piece {
    final Region buffer;
    long offset;
    int length;

    private Calls.@Nullable Pending call;

    private Piece(Region buffer) {
        this.buffer = buffer;
    }

    /** Waits for a buffer only if the transfer has none, so that two transfers never wait for each other. */
    static @Nullable Piece take(BufferPool buffers, boolean first) throws IOException {
        Region buffer = first ? buffers.take() : buffers.poll();
        return buffer == null ? null : new Piece(buffer);
    }

    /** Returns what is left behind the first {@code done} bytes. */
    Request.Bulk from(int done) {
        return new Request.Bulk(buffer, done, length - done);
    }

    void setCall(Calls.Pending started) {
        call = started;
    }

    <T> T await(Calls.Decoder<T> decoder) throws IOException {
        return requireNonNull(call).await(decoder);
    }

    /** Gives the buffer back once the server can no longer touch it. */
    void release(BufferPool buffers) {
        if (call == null) {
            buffers.give(buffer);
        } else {
            call.whenOver(() -> buffers.give(buffer));
        }
    }
}
