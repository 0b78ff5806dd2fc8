package dev.verbena.iser.client;

import dev.verbena.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One of the initiator's buffers, and the command that is using it. */
final class Piece implements AutoCloseable {
    final Region buffer;
    long offset;
    int length;

    private final Initiator initiator;
    private CompletableFuture<Void> done = CompletableFuture.completedFuture(null);

    private Piece(Initiator initiator, Region buffer) {
        this.initiator = initiator;
        this.buffer = buffer;
    }

    static Piece take(Initiator initiator) throws IOException {
        return new Piece(initiator, initiator.buffers.take());
    }

    /** Waits for a buffer only if the copy has none, so that two copies never wait for each other. */
    static @Nullable Piece take(Initiator initiator, boolean first) throws IOException {
        Region buffer = first ? initiator.buffers.take() : initiator.buffers.poll();
        return buffer == null ? null : new Piece(initiator, buffer);
    }

    MemorySegment bytes(int count) {
        return buffer.segment().asSlice(0, count);
    }

    Piece start(Command command) {
        done = initiator.start(command);
        return this;
    }

    Piece start(Unit unit, boolean writes) {
        return start(unit.transfer(writes, offset, buffer, 0, length));
    }

    void await() throws IOException {
        initiator.await(done);
    }

    /** Gives the buffer back once the target can no longer touch it. */
    @Override
    public void close() {
        var _ = done.whenComplete((_, _) -> initiator.buffers.give(buffer));
    }
}
