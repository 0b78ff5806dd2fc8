package dev.verbena.iser;

import dev.verbena.Region;
import dev.verbena.common.ByteSink;
import dev.verbena.common.ByteSource;
import dev.verbena.iser.client.ChunkedIo;
import dev.verbena.iser.client.LogicalUnitInfo;
import dev.verbena.iser.client.OpenDisk;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;

/**
 * A LUN of an {@link IserClient}. It caches nothing. Offsets and lengths are whole blocks. Thread-safe.
 *
 * <p>A command waits for every write to any of its blocks that was started before it, and a flush for all. That holds too for a write
 * that was interrupted, cancelled or timed out: it may or may not take effect, but never after a later one. Other commands that are in
 * flight together take effect in any order.
 */
public final class RemoteDisk implements Disk {

    private final OpenDisk disk;
    private final LogicalUnitInfo unit;

    RemoteDisk(OpenDisk disk) {
        this.disk = disk;
        unit = disk.latest();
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
     * Starts a read straight into memory from {@link IserClient#allocate}. Leave that alone until the result is done.
     * What depends on the result runs on a worker of the device, or on TCP on the client's own thread, and must not block.
     *
     * <p>To end the result early, as {@code cancel} and {@code orTimeout} do, frees the memory too. If the target can reach it just then,
     * that costs a new login.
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
        return disk.start(writes, offset, memory, at, (int) length);
    }

    @Override
    public void read(long offset, MemorySegment target) throws IOException {
        unit.requireBlocks(offset, target.byteSize());
        ChunkedIo.read(disk, offset, target.byteSize(), ByteSink.of(target));
    }

    @Override
    public void write(long offset, MemorySegment source) throws IOException {
        unit.requireBlocks(offset, source.byteSize());
        ChunkedIo.write(disk, offset, false, ByteSource.of(source));
    }

    /**
     * Makes this client's earlier writes to the disk durable.
     *
     * @throws IOException also if the target may have lost some of them from its cache: it has reported a restart, or the client had to
     *     log in again and the target does not show that it stayed up. Every flush then fails until this client has written those blocks
     *     again
     */
    @Override
    public void flush() throws IOException {
        disk.flush();
    }

    @Override
    public void discard(long offset, long length) throws IOException {
        unit.requireBlocks(offset, length);
        if (!disk.discard(offset, length)) {
            Disk.super.discard(offset, length);
        }
    }

    /**
     * Copies the whole disk to a blocking channel, with several reads in flight, and returns its length.
     *
     * @param progress is told how many bytes are done
     */
    public long download(WritableByteChannel target, LongConsumer progress) throws IOException {
        ChunkedIo.read(disk, 0, size(), ByteSink.of(target, progress));
        if (disk.latest().size() != size()) {
            throw new IOException(
                    "the disk has grown from " + size() + " to " + disk.latest().size() + " bytes");
        }
        return size();
    }

    /**
     * Copies a blocking channel of any length over the start of the disk, and returns that length. All is durable when it returns,
     * even if the target restarted meanwhile.
     */
    public long upload(ReadableByteChannel source, LongConsumer progress) throws IOException {
        return ChunkedIo.write(disk, 0, true, ByteSource.of(source, progress));
    }
}
