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

    public static void read(Initiator initiator, Unit unit, long offset, long length, Sink sink) throws IOException {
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
                    piece.length = (int) Math.min(unit.maxTransfer(), length - asked);
                    piece.start(unit, false);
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
    public static long write(Initiator initiator, Unit unit, long offset, boolean durable, Source source)
            throws IOException {
        long done = 0;
        for (boolean more = true; more; ) {
            List<Piece> batch = new ArrayList<>();
            try {
                int logins = initiator.logins();
                for (Piece piece;
                        more
                                && batch.size() < WRITE_BATCH
                                && (piece = Piece.take(initiator, batch.isEmpty())) != null; ) {
                    batch.add(piece);
                    int count = source.fill(done, piece.bytes(unit.maxTransfer()));
                    prepare(unit, piece, offset + done, count);
                    more = count == unit.maxTransfer();
                    done += count;
                    if (count == 0) {
                        batch.removeLast().close();
                    } else {
                        piece.start(unit, true);
                    }
                }
                finish(initiator, unit, batch, durable, logins);
            } finally {
                batch.forEach(Piece::close);
            }
        }
        return done;
    }

    /** The rest of a last block keeps what it has. */
    private static void prepare(Unit unit, Piece piece, long offset, int count) throws IOException {
        if (count > unit.size() - offset) {
            throw new IOException("the data is longer than the disk's " + unit.size() + " bytes");
        }
        int odd = count % unit.blockSize();
        piece.offset = offset;
        piece.length = odd == 0 ? count : count - odd + unit.blockSize();
        if (odd > 0) {
            MemorySegment tail = piece.bytes(count).asSlice(count - odd);
            byte[] kept = tail.toArray(JAVA_BYTE);
            piece.start(unit.transfer(false, offset + count - odd, piece.buffer, count - odd, unit.blockSize()))
                    .await();
            tail.copyFrom(MemorySegment.ofArray(kept));
        }
    }

    private static void finish(Initiator initiator, Unit unit, List<Piece> batch, boolean durable, int loginsBefore)
            throws IOException {
        for (int logins = loginsBefore, rewrites = 0; rewrites < MAX_REWRITES; rewrites++) {
            for (Piece piece : batch) {
                piece.await();
            }
            if (durable) {
                unit.flush(initiator);
            }
            if (!durable || logins == initiator.logins()) {
                return;
            }
            logins = initiator.logins();
            batch.forEach(piece -> piece.start(unit, true));
        }
        throw new IOException("the connection broke " + MAX_REWRITES + " times before the same data was durable");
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
