package dev.verbena.nfs.client;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongConsumer;

/** Writes to a file with several WRITEs in flight, and commits them in batches. */
final class Upload {
    private static final int BATCH = 32;

    private final Remote remote;
    private final RemoteNode file;
    private final Source source;
    private final LongConsumer progress;
    private long position;
    private boolean atEnd;

    Upload(Remote remote, RemoteNode file, Source source, LongConsumer progress) {
        this.remote = remote;
        this.file = file;
        this.source = source;
        this.progress = progress;
    }

    /** Returns how many bytes there were. All are durable. */
    long run(long offset) throws IOException {
        position = offset;
        while (!atEnd) {
            try (WriteBatch batch = new WriteBatch(remote, file)) {
                for (Piece piece : fill(batch)) {
                    batch.awaitWritten(piece);
                    progress.accept(piece.end());
                }
                batch.commit();
            }
        }
        return position - offset;
    }

    private List<Piece> fill(WriteBatch batch) throws IOException {
        List<Piece> sent = new ArrayList<>();
        for (Piece piece; !atEnd && sent.size() < BATCH && (piece = Piece.take(remote, sent.isEmpty())) != null; ) {
            boolean added = false;
            try {
                int room = remote.writeSize.bytes();
                piece.offset = position;
                piece.length = source.fill(position, piece.buffer.segment().asSlice(0, room));
                position = piece.end();
                atEnd = piece.length < room;
                if (piece.length > 0) {
                    batch.add(piece, atEnd);
                    added = true;
                    sent.add(piece);
                }
            } finally {
                if (!added) {
                    piece.release();
                }
            }
        }
        return sent;
    }

    interface Source {
        /** Returns how many bytes it gave, which is fewer than fit only at the end. */
        int fill(long offset, MemorySegment into) throws IOException;
    }
}
