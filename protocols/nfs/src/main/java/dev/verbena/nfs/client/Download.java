package dev.verbena.nfs.client;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.PendingRequests;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;

/** Reads a range of a file with several READs in flight, and hands the bytes on in order. */
final class Download {
    private static final int WINDOW = PendingRequests.IN_FLIGHT;

    private final MountedExport remote;
    private final FileHandle file;
    private final Sink sink;
    private final ArrayDeque<TransferBuffer> inFlight = new ArrayDeque<>();
    private boolean atEnd;

    Download(MountedExport remote, FileHandle file, Sink sink) {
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
                    TransferBuffer transfer = TransferBuffer.take(remote, inFlight.isEmpty());
                    if (transfer == null) {
                        break;
                    }
                    inFlight.add(transfer);
                    transfer.offset = offset + asked;
                    transfer.length = (int) Math.min(remote.readSize.bytes(), length - asked);
                    ask(transfer);
                    asked += transfer.length;
                }
                TransferBuffer next = inFlight.getFirst();
                int count = await(next);
                sink.accept(next.offset, next.buffer.segment().asSlice(0, count));
                done += count;
                inFlight.removeFirst().release();
            }
            return done;
        } finally {
            inFlight.forEach(TransferBuffer::release);
        }
    }

    private void ask(TransferBuffer transfer) {
        RpcRequest.Bulk room = transfer.next(remote.readSize);
        long offset = transfer.offset + transfer.done;
        transfer.call = remote.calls.start(Procedure.READ, file, null, request -> {
            request.head.putLong(offset).putInt(room.length());
            request.sink = room;
        });
    }

    /** A server may return less than was asked for, anywhere. */
    private int await(TransferBuffer transfer) throws IOException {
        for (; ; ask(transfer)) {
            RpcRequest.Bulk room = transfer.call().data();
            try {
                transfer.done += transfer.call().await((in, reply) -> {
                    Nfs3Types.getOptional(in);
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
            if (atEnd || transfer.done == transfer.length) {
                return transfer.done;
            }
        }
    }

    interface Sink {
        void accept(long offset, MemorySegment bytes) throws IOException;
    }
}
