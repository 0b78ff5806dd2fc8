package dev.verbena.iser.client;

import dev.verbena.PooledBuffer;
import dev.verbena.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** One of the initiator's buffers, and the command that is using it. */
final class TransferBuffer implements AutoCloseable {
    final Region buffer;
    long offset;
    int length;

    private final PooledBuffer loan;
    private final InitiatorSession initiator;
    private @Nullable ScsiCommand command;

    TransferBuffer(InitiatorSession initiator, PooledBuffer loan) {
        this.initiator = initiator;
        this.loan = loan;
        this.buffer = loan.region();
    }

    /** Waits for a buffer only if the copy has none, so that two copies never wait for each other. */
    static @Nullable TransferBuffer take(InitiatorSession initiator, boolean first) throws IOException {
        if (first) {
            return initiator.takeBuffer();
        }
        PooledBuffer buffer = initiator.buffers.poll();
        return buffer == null ? null : new TransferBuffer(initiator, buffer);
    }

    MemorySegment bytes(int count) {
        return buffer.segment().asSlice(0, count);
    }

    TransferBuffer start(ScsiCommand next) {
        initiator.submit(next);
        command = next;
        return this;
    }

    TransferBuffer start(OpenDisk disk, boolean writes) {
        return start(disk.transfer(writes, offset, buffer, 0, length));
    }

    void await() throws IOException {
        if (command != null) {
            initiator.await(command.done);
        }
    }

    /** Gives up a command that has not ended, and gives the buffer back once the target can no longer touch it. */
    @Override
    public void close() {
        if (command == null || command.done.isDone()) {
            loan.close();
        } else {
            initiator.abandon(command);
            var _ = command.done.whenComplete((_, _) -> loan.close());
        }
    }
}
