package dev.verbena.iser.client;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/** Reads and writes of any length, through the initiator's buffers and with several commands in flight. */
public final class Copies {
    private static final int READ_WINDOW = 16;
    private static final int WRITE_BATCH = 32;
    private static final int MAX_REWRITES = 10;

    private Copies() {}

    public static void read(Initiator initiator, OpenDisk disk, long offset, long length, Sink sink)
            throws IOException {
        ArrayDeque<Piece> inFlight = new ArrayDeque<>();
        try {
            for (long asked = 0;
                    asked < length || !inFlight.isEmpty();
                    inFlight.removeFirst().close()) {
                for (Piece piece;
                        asked < length
                                && inFlight.size() < READ_WINDOW
                                && (piece = Piece.take(initiator, inFlight.isEmpty())) != null;
                        asked += piece.length) {
                    inFlight.add(piece);
                    piece.offset = offset + asked;
                    piece.length = (int) Math.min(disk.latest().maxTransfer(), length - asked);
                    piece.start(disk, false);
                }
                Piece next = inFlight.getFirst();
                next.await();
                sink.accept(next.offset - offset, next.bytes(next.length));
            }
        } finally {
            inFlight.forEach(Piece::close);
        }
    }

    /**
     * Returns how many bytes there were.
     *
     * @param durable whether to flush each batch, and write it again if the target may have restarted before that
     */
    public static long write(Initiator initiator, OpenDisk disk, long offset, boolean durable, Source source)
            throws IOException {
        int step = disk.latest().maxTransfer();
        long done = 0;
        for (boolean more = true; more; ) {
            List<Piece> batch = new ArrayList<>();
            try {
                int losses = disk.cache.losses();
                for (Piece piece;
                        more
                                && batch.size() < WRITE_BATCH
                                && (piece = Piece.take(initiator, batch.isEmpty())) != null; ) {
                    batch.add(piece);
                    int count = source.fill(done, piece.bytes(step));
                    prepare(disk, piece, offset + done, count);
                    more = count == step;
                    done += count;
                    if (count == 0) {
                        batch.removeLast().close();
                    } else {
                        piece.start(disk, true);
                    }
                }
                finish(initiator, disk, batch, durable, losses);
            } finally {
                batch.forEach(Piece::close);
            }
        }
        return done;
    }

    /** The rest of a last block keeps what it has. */
    private static void prepare(OpenDisk disk, Piece piece, long offset, int count) throws IOException {
        Unit unit = disk.latest();
        if (count > unit.size() - offset) {
            throw new IOException("the data is longer than the disk's " + unit.size() + " bytes");
        }
        int odd = count % unit.blockSize();
        piece.offset = offset;
        piece.length = odd == 0 ? count : count - odd + unit.blockSize();
        if (odd > 0) {
            MemorySegment tail = piece.bytes(count).asSlice(count - odd);
            byte[] kept = tail.toArray(JAVA_BYTE);
            piece.start(disk.transfer(false, offset + count - odd, piece.buffer, count - odd, unit.blockSize()))
                    .await();
            tail.copyFrom(MemorySegment.ofArray(kept));
        }
    }

    private static void finish(Initiator initiator, OpenDisk disk, List<Piece> batch, boolean durable, int lossesBefore)
            throws IOException {
        for (int losses = lossesBefore, rewrites = 0; rewrites < MAX_REWRITES; rewrites++) {
            for (Piece piece : batch) {
                piece.await();
            }
            if (durable) {
                flush(initiator, disk);
            }
            if (!durable || losses == disk.cache.losses()) {
                return;
            }
            losses = disk.cache.losses();
            batch.forEach(piece -> piece.start(disk, true));
        }
        throw new IOException(
                "the target may have restarted " + MAX_REWRITES + " times before the same data was durable");
    }

    private static void flush(Initiator initiator, OpenDisk disk) throws IOException {
        try {
            disk.flush(initiator);
        } catch (WriteCache.Loss maybeOfOtherWrites) {
            // The count of losses tells whether it concerns this batch.
        }
    }

    /** Takes the bytes in order. */
    public interface Sink {
        void accept(long done, MemorySegment bytes) throws IOException;
    }

    /** Gives the bytes in order. */
    public interface Source {
        /** Returns how many, which is fewer than fit only at the end. */
        int fill(long done, MemorySegment into) throws IOException;
    }
}
