package dev.verbena.nfs.client;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.Request;
import dev.verbena.nfs.rpc.Requests;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.v3.Types;
import dev.verbena.nfs.xdr.XdrException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;

/** Reads a range of a file with several READs in flight, and hands the bytes on in order. */
final class Download {
    private static final int WINDOW = Requests.IN_FLIGHT;

    private final Remote remote;
    private final FileHandle file;
    private final Sink sink;
    private final ArrayDeque<Piece> inFlight = new ArrayDeque<>();
    private boolean atEnd;

    Download(Remote remote, FileHandle file, Sink sink) {
        this.remote = remote;
        this.file = file;
        this.sink = sink;
    }

    /**
     * Returns how many bytes there were.
     *
     * @param likelySize the size of the file, beyond which it does not read ahead
     */
    long run(long offset, long length, long likelySize) throws IOException {
        long asked = 0;
        long done = 0;
        try {
            while (!atEnd && done < length) {
                while (asked < length
                        && (inFlight.isEmpty() || (inFlight.size() < WINDOW && offset + asked < likelySize))) {
                    Piece piece = Piece.take(remote, inFlight.isEmpty());
                    if (piece == null) {
                        break;
                    }
                    inFlight.add(piece);
                    piece.offset = offset + asked;
                    piece.length = (int) Math.min(remote.readSize.bytes(), length - asked);
                    ask(piece);
                    asked += piece.length;
                }
                Piece next = inFlight.getFirst();
                int count = await(next);
                sink.accept(next.offset, next.buffer.segment().asSlice(0, count));
                done += count;
                inFlight.removeFirst().release();
            }
            return done;
        } finally {
            inFlight.forEach(Piece::release);
        }
    }

    private void ask(Piece piece) {
        Request.Bulk room = piece.next(remote.readSize);
        long offset = piece.offset + piece.done;
        piece.setCall(remote.calls.start(Procedure.READ, file, null, request -> {
            request.head.putLong(offset).putInt(room.length());
            request.expect(room);
        }));
    }

    /** A server may return less than was asked for, anywhere. */
    private int await(Piece piece) throws IOException {
        for (; ; ask(piece)) {
            Request.Bulk room = piece.call().data();
            try {
                piece.done += piece.call().await((in, reply) -> {
                    Types.getOptional(in);
                    int count = in.getInt();
                    atEnd = in.getBoolean();
                    if (count != reply.takeBulk(room) || (count == 0 && !atEnd)) {
                        throw new XdrException("a READ has the wrong count");
                    }
                    return count;
                });
            } catch (CallRefusedException e) {
                remote.readSize.shrinkOrThrow(room.length(), e);
            }
            if (atEnd || piece.done == piece.length) {
                return piece.done;
            }
        }
    }

    interface Sink {
        void accept(long offset, MemorySegment bytes) throws IOException;
    }
}
