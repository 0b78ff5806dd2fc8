package dev.verbena.iser.client;

import static dev.verbena.iser.client.LogicalUnitInfo.descriptor;

import dev.verbena.Region;
import dev.verbena.iser.ScsiException;
import dev.verbena.iser.client.ScsiCommand.Kind;
import dev.verbena.iser.scsi.Sense;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A disk that a session uses, what the session has learnt of it since, and the commands for it. Thread-safe. */
public final class OpenDisk {
    private static final ByteBuffer MADE_WHEN_SENT = ByteBuffer.allocate(0);
    private static final int UNMAP_LIST_BYTES = 24;
    private static final int MAY_UNMAP = 0x08;

    /** As it was first found. */
    final LogicalUnitInfo unit;

    final InitiatorSession initiator;
    final WriteCacheTracker cache = new WriteCacheTracker();

    volatile boolean lacksLongCommands;
    volatile boolean hasAwaitedOlderTasks;

    /** Whether the target has shown, since the last login, that it remembers the session before. */
    volatile boolean remembersSession;

    /** Why the target would not say what its LUN has, at the last check. The next command leads to another. */
    volatile @Nullable ScsiException checkFailure;

    /** As it was last found. */
    private volatile LogicalUnitInfo latest;

    private volatile boolean isReplaced;

    OpenDisk(InitiatorSession initiator, LogicalUnitInfo unit) {
        this.initiator = initiator;
        this.unit = unit;
        latest = unit;
        cache.setOff(unit.caching() == LogicalUnitInfo.Caching.OFF);
    }

    /**
     * Takes what its LUN has now, and returns whether that is this disk.
     *
     * @param mayHaveGrown whether a larger disk can be this one: the target has stayed in touch, or the identity tells disks apart
     */
    synchronized boolean update(@Nullable LogicalUnitInfo found, boolean mayHaveGrown) {
        checkFailure = null;
        isReplaced = found == null || !isSame(found, mayHaveGrown && !isReplaced);
        if (found != null && !isReplaced) {
            latest = found;
            cache.setOff(found.caching() == LogicalUnitInfo.Caching.OFF);
        }
        return !isReplaced;
    }

    boolean isSame(LogicalUnitInfo found, boolean mayHaveGrown) {
        return found.address() == unit.address()
                && found.identity().equals(unit.identity())
                && found.blockSize() == unit.blockSize()
                && (mayHaveGrown ? found.size() >= latest.size() : found.size() == latest.size());
    }

    /** Returns why its commands must not be sent, or else null. */
    @Nullable
    IOException fault() {
        ScsiException failure = checkFailure;
        return failure != null ? failure : replacement();
    }

    @Nullable
    IOException replacement() {
        return isReplaced
                ? new IOException("the target came back with another disk at LUN " + unit.lun()
                        + ": its size, block size or serial number has changed")
                : null;
    }

    public LogicalUnitInfo latest() {
        return latest;
    }

    public CompletableFuture<Void> start(boolean writes, long offset, Region memory, long at, int length) {
        return initiator.start(transfer(writes, offset, memory, at, length));
    }

    ScsiCommand transfer(boolean writes, long offset, Region memory, long at, int length) {
        return new ScsiCommand(writes ? Kind.WRITE : Kind.READ, unit.address(), MADE_WHEN_SENT, memory, at, length)
                .on(this, offset, offset + length);
    }

    /** Returns a SYNCHRONIZE CACHE of 10 or 16 bytes, which follows every earlier write. */
    ScsiCommand flushCommand(int bytes) {
        return ScsiCommand.withoutData(Kind.FLUSH, unit.address(), descriptor(bytes, bytes == 10 ? 0x35 : 0x91))
                .on(this, 0, Long.MAX_VALUE);
    }

    /** Returns whether a target that does not know SYNCHRONIZE CACHE may be taken to have no cache. */
    boolean mayLackFlush() {
        return latest.caching() != LogicalUnitInfo.Caching.ON;
    }

    public void flush() throws IOException {
        try {
            initiator.run(flushCommand(10));
        } catch (ScsiException e) {
            if (!Sense.INVALID_OPCODE.matches(e)) {
                throw e;
            }
            initiator.run(flushCommand(16));
        }
    }

    /**
     * Frees blocks if the disk can, and returns whether they are sure to read as zeros. WRITE SAME promises that. UNMAP does not, since
     * a target may ignore any part of it.
     */
    public boolean discard(long offset, long length) throws IOException {
        LogicalUnitInfo now = latest;
        boolean zeroes = now.maxWriteSame() > 0;
        long step = (zeroes ? now.maxWriteSame() : now.maxUnmap()) * unit.blockSize();
        try {
            for (long at = offset; step > 0 && at < offset + length; at += step) {
                long count = Math.min(step, offset + length - at);
                try (TransferBuffer transfer = initiator.takeBuffer()) {
                    ScsiCommand command = zeroes ? writeZeros(transfer, at, count) : unmap(transfer, at, count);
                    transfer.start(command.on(this, at, at + count)).await();
                }
            }
            return zeroes;
        } catch (ScsiException e) {
            if (e.senseKey() != Sense.ILLEGAL_REQUEST) {
                throw e;
            }
            return false;
        }
    }

    private ScsiCommand writeZeros(TransferBuffer transfer, long offset, long length) {
        transfer.bytes(unit.blockSize()).fill((byte) 0);
        ByteBuffer descriptor = descriptor(16, 0x93)
                .put(1, (byte) MAY_UNMAP)
                .putLong(2, offset / unit.blockSize())
                .putInt(10, (int) (length / unit.blockSize()));
        return new ScsiCommand(Kind.DISCARD, unit.address(), descriptor, transfer.buffer, 0, unit.blockSize());
    }

    private ScsiCommand unmap(TransferBuffer transfer, long offset, long length) {
        transfer.bytes(UNMAP_LIST_BYTES)
                .asByteBuffer()
                .putChar((char) 22)
                .putChar((char) 16)
                .putInt(0)
                .putLong(offset / unit.blockSize())
                .putInt((int) (length / unit.blockSize()))
                .putInt(0);
        ByteBuffer descriptor = descriptor(10, 0x42).putChar(7, (char) UNMAP_LIST_BYTES);
        return new ScsiCommand(Kind.DISCARD, unit.address(), descriptor, transfer.buffer, 0, UNMAP_LIST_BYTES);
    }
}
