package dev.verbena.iser;

import dev.verbena.Region;
import dev.verbena.iser.client.Copies;
import dev.verbena.iser.client.Initiator;
import dev.verbena.iser.client.Unit;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;

/**
 * A LUN of an {@link IserClient}. It caches nothing. Offsets and lengths are whole blocks, and commands that are in flight together
 * take effect in any order. Thread-safe.
 */
public final class RemoteDisk implements Disk {
    private final Initiator initiator;
    private final Unit unit;

    RemoteDisk(Initiator initiator, Unit unit) {
        this.initiator = initiator;
        this.unit = unit;
    }

    @Override
    public long size() {
        return unit.size();
    }

    @Override
    public int blockSize() {
        return unit.blockSize();
    }

    @Override
    public boolean isReadOnly() {
        return unit.readOnly();
    }

    /** Returns the serial number, which is empty if the target gives none. */
    public String serial() {
        return unit.serial();
    }

    /** Returns the most bytes that one {@link #startRead} or {@link #startWrite} moves. */
    public int maxTransfer() {
        return unit.maxTransfer();
    }

    /**
     * Starts a read straight into memory from {@link IserClient#allocate}. Leave that alone until the result is done; cancelling
     * does not stop it. What depends on the result runs on the client's own thread, and must not block.
     *
     * @throws IllegalStateException if 4,096 commands are outstanding
     */
    public CompletableFuture<Void> startRead(long offset, Region target, long targetOffset, long length) {
        return start(false, offset, target, targetOffset, length);
    }

    /** Starts a write, as {@link #startRead} starts a read. */
    public CompletableFuture<Void> startWrite(long offset, Region source, long sourceOffset, long length) {
        return start(true, offset, source, sourceOffset, length);
    }

    private CompletableFuture<Void> start(boolean writes, long offset, Region memory, long at, long length) {
        unit.requireBlocks(offset, length);
        Objects.checkFromIndexSize(at, length, memory.length());
        if (length > maxTransfer()) {
            throw new IllegalArgumentException("one command moves up to " + maxTransfer() + " bytes, not " + length);
        }
        return initiator
                .start(unit.transfer(writes, offset, memory, at, (int) length))
                .copy();
    }

    @Override
    public void read(long offset, MemorySegment target) throws IOException {
        unit.requireBlocks(offset, target.byteSize());
        Copies.read(
                initiator,
                unit,
                offset,
                target.byteSize(),
                (done, bytes) -> MemorySegment.copy(bytes, 0, target, done, bytes.byteSize()));
    }

    @Override
    public void write(long offset, MemorySegment source) throws IOException {
        unit.requireBlocks(offset, source.byteSize());
        Copies.write(initiator, unit, offset, false, (done, into) -> {
            long count = Math.min(into.byteSize(), source.byteSize() - done);
            MemorySegment.copy(source, done, into, 0, count);
            return (int) count;
        });
    }

    /** As with any SCSI disk, a target that lost power before this may have lost writes, and does not say so. */
    @Override
    public void flush() throws IOException {
        unit.flush(initiator);
    }

    @Override
    public void discard(long offset, long length) throws IOException {
        unit.requireBlocks(offset, length);
        if (!unit.unmap(initiator, offset, length)) {
            Disk.super.discard(offset, length);
        }
    }

    /**
     * Copies the whole disk to a blocking channel, with several reads in flight, and returns its length.
     *
     * @param progress is told how many bytes are done
     */
    public long download(WritableByteChannel target, LongConsumer progress) throws IOException {
        Copies.read(initiator, unit, 0, size(), (done, bytes) -> {
            for (ByteBuffer left = bytes.asByteBuffer(); left.hasRemaining(); ) {
                target.write(left);
            }
            progress.accept(done + bytes.byteSize());
        });
        return size();
    }

    /**
     * Copies a blocking channel of any length over the start of the disk, and returns that length. All is durable when it returns,
     * even if the target restarted meanwhile.
     */
    public long upload(ReadableByteChannel source, LongConsumer progress) throws IOException {
        return Copies.write(initiator, unit, 0, true, (done, into) -> {
            ByteBuffer room = into.asByteBuffer();
            for (int count = 0; count >= 0 && room.hasRemaining(); ) {
                count = source.read(room);
            }
            progress.accept(done + room.position());
            return room.position();
        });
    }
}
