package dev.verbena.nfs.client;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.v3.Types;
import dev.verbena.nfs.xdr.XdrException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.LongConsumer;

/**
 * Writes to a file with several WRITEs in flight. Each batch is kept until it is committed, and written again if the
 * server has restarted meanwhile (RFC 1813, 3.3.21).
 */
final class Upload {
    private static final int BATCH = 32;
    private static final int MAX_REWRITES = 10;

    private final Remote remote;
    private final FileHandle file;
    private final Source source;
    private final LongConsumer progress;
    private final List<Piece> batch = new ArrayList<>();

    /** Those of the batch's writes that are not yet durable. */
    private final Set<Long> verifiers = new HashSet<>();

    private boolean atEnd;

    Upload(Remote remote, FileHandle file, Source source, LongConsumer progress) {
        this.remote = remote;
        this.file = file;
        this.source = source;
        this.progress = progress;
    }

    /** Returns how many bytes there were. All are durable. */
    long run(long offset) throws IOException {
        long at = offset;
        while (!atEnd) {
            try {
                at = fill(at);
                for (int rewrites = 0; !commit(); rewrites++) {
                    if (rewrites == MAX_REWRITES) {
                        throw new IOException("the server has lost the same data " + MAX_REWRITES + " times");
                    }
                    batch.forEach(piece -> send(piece, 0));
                }
            } finally {
                batch.forEach(piece -> piece.release(remote.buffers));
                batch.clear();
            }
        }
        return at - offset;
    }

    private long fill(long offset) throws IOException {
        long at = offset;
        for (Piece piece;
                !atEnd && batch.size() < BATCH && (piece = Piece.take(remote.buffers, batch.isEmpty())) != null; ) {
            batch.add(piece);
            piece.offset = at;
            piece.length = source.fill(at, piece.buffer.segment().asSlice(0, remote.writeSize));
            atEnd = piece.length < remote.writeSize;
            at += piece.length;
            if (piece.length == 0) {
                batch.removeLast().release(remote.buffers);
            } else {
                send(piece, 0);
            }
        }
        return at;
    }

    private void send(Piece piece, int done) {
        int stability = atEnd && batch.size() == 1 ? Types.FILE_SYNC : Types.UNSTABLE;
        piece.setCall(remote.calls.start(Procedure.WRITE, file, request -> {
            request.head
                    .putLong(piece.offset + done)
                    .putInt(piece.length - done)
                    .putInt(stability);
            request.endWith(piece.from(done));
        }));
    }

    /** Returns whether the whole batch is durable. */
    private boolean commit() throws IOException {
        verifiers.clear();
        for (Piece piece : batch) {
            for (int done = 0; (done += await(piece, piece.length - done)) < piece.length; ) {
                send(piece, done);
            }
            progress.accept(piece.offset + piece.length);
        }
        if (verifiers.isEmpty()) {
            return true;
        }
        long verifier = remote.calls.call(
                Procedure.COMMIT, file, null, request -> request.head.putLong(0).putInt(0), (in, _) -> {
                    Types.skipChange(in);
                    return in.getLong();
                });
        return verifiers.equals(Set.of(verifier));
    }

    private int await(Piece piece, int sent) throws IOException {
        return piece.await((in, _) -> {
            Types.skipChange(in);
            int count = in.getAtMost(sent);
            if (count == 0) {
                throw new XdrException("a WRITE took nothing");
            }
            if (in.getInt() != Types.FILE_SYNC) {
                verifiers.add(in.getLong());
            }
            return count;
        });
    }

    interface Source {
        /** Returns how many bytes it gave, which is fewer than fit only at the end. */
        int fill(long offset, MemorySegment into) throws IOException;
    }
}
