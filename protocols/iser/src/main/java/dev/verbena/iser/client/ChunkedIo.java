package dev.verbena.iser.client;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.common.ByteSink;
import dev.verbena.common.ByteSource;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/** Reads and writes of any length, through the initiator's buffers and with several commands in flight. */
public final class ChunkedIo {
    private static final int READ_WINDOW = 16;
    private static final int WRITE_BATCH = 32;
    private static final int MAX_REWRITES = 10;

    private ChunkedIo() {}

    public static void read(OpenDisk disk, long offset, long length, ByteSink sink) throws IOException {
        ArrayDeque<TransferBuffer> inFlight = new ArrayDeque<>();
        try {
            for (long asked = 0;
                    asked < length || !inFlight.isEmpty();
                    inFlight.removeFirst().close()) {
                for (TransferBuffer transfer;
                        asked < length
                                && inFlight.size() < READ_WINDOW
                                && (transfer = TransferBuffer.take(disk.initiator, inFlight.isEmpty())) != null;
                        asked += transfer.length) {
                    inFlight.add(transfer);
                    transfer.offset = offset + asked;
                    transfer.length = (int) Math.min(disk.latest().maxTransfer(), length - asked);
                    transfer.start(disk, false);
                }
                TransferBuffer next = inFlight.getFirst();
                next.await();
                sink.accept(next.offset - offset, next.bytes(next.length));
            }
        } finally {
            inFlight.forEach(TransferBuffer::close);
        }
    }

    /**
     * Returns how many bytes there were.
     *
     * @param durable whether to flush each batch, and write it again if the target may have restarted before that
     */
    public static long write(OpenDisk disk, long offset, boolean durable, ByteSource source) throws IOException {
        int step = disk.latest().maxTransfer();
        long done = 0;
        for (boolean more = true; more; ) {
            List<TransferBuffer> batch = new ArrayList<>();
            try {
                int losses = disk.cache.losses();
                for (TransferBuffer transfer;
                        more
                                && batch.size() < WRITE_BATCH
                                && (transfer = TransferBuffer.take(disk.initiator, batch.isEmpty())) != null; ) {
                    batch.add(transfer);
                    int count = source.fill(done, transfer.bytes(step));
                    prepare(disk, transfer, offset + done, count);
                    more = count == step;
                    done += count;
                    if (count == 0) {
                        batch.removeLast().close();
                    } else {
                        transfer.start(disk, true);
                    }
                }
                finish(disk, batch, durable, losses);
            } finally {
                batch.forEach(TransferBuffer::close);
            }
        }
        return done;
    }

    /** The rest of a last block keeps what it has. */
    private static void prepare(OpenDisk disk, TransferBuffer transfer, long offset, int count) throws IOException {
        LogicalUnitInfo unit = disk.latest();
        if (count > unit.size() - offset) {
            throw new IOException("the data is longer than the disk's " + unit.size() + " bytes");
        }
        int odd = count % unit.blockSize();
        transfer.offset = offset;
        transfer.length = odd == 0 ? count : count - odd + unit.blockSize();
        if (odd > 0) {
            MemorySegment tail = transfer.bytes(count).asSlice(count - odd);
            byte[] kept = tail.toArray(JAVA_BYTE);
            transfer.start(disk.transfer(false, offset + count - odd, transfer.buffer, count - odd, unit.blockSize()))
                    .await();
            tail.copyFrom(MemorySegment.ofArray(kept));
        }
    }

    private static void finish(OpenDisk disk, List<TransferBuffer> batch, boolean durable, int lossesBefore)
            throws IOException {
        for (int losses = lossesBefore, rewrites = 0; rewrites < MAX_REWRITES; rewrites++) {
            for (TransferBuffer transfer : batch) {
                transfer.await();
            }
            if (!durable) {
                return;
            }
            try {
                disk.flush();
            } catch (WriteCacheTracker.Loss maybeOfOtherWrites) {
                // The count of losses tells whether it concerns this batch.
            }
            if (losses == disk.cache.losses()) {
                return;
            }
            losses = disk.cache.losses();
            batch.forEach(transfer -> transfer.start(disk, true));
        }
        throw new IOException(
                "the target may have restarted " + MAX_REWRITES + " times before the same data was durable");
    }
}
