package dev.verbena.nfs.client;

import dev.verbena.common.ByteSink;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.rpc.PendingRequests;
import dev.verbena.nfs.rpc.RpcReply;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.util.ArrayDeque;

/** Reads a range of a file with several READs in flight, and hands the bytes on in order. */
record Download(MountedExport remote, FileHandle file, ByteSink sink) {
    private static final int WINDOW = PendingRequests.IN_FLIGHT;

    /**
     * Returns how many bytes there were.
     *
     * @param likelySize the size of the file, beyond which it does not read ahead
     */
    long run(long offset, long length, long likelySize) throws IOException {
        ArrayDeque<TransferBuffer> inFlight = new ArrayDeque<>();
        long asked = 0;
        long done = 0;
        try {
            for (boolean atEnd = false;
                    !atEnd && done < length;
                    inFlight.removeFirst().release()) {
                while (asked < length
                        && (inFlight.isEmpty() || (inFlight.size() < WINDOW && offset + asked < likelySize))) {
                    TransferBuffer transfer = TransferBuffer.take(remote, inFlight.isEmpty());
                    if (transfer == null) {
                        break;
                    }
                    inFlight.add(transfer);
                    transfer.offset = offset + asked;
                    transfer.length = (int) Math.min(remote.readSize.bytes, length - asked);
                    ask(transfer);
                    asked += transfer.length;
                }
                TransferBuffer next = inFlight.getFirst();
                next.finish(remote.readSize, (in, reply) -> getCount(next, in, reply), () -> ask(next));
                sink.accept(done, next.buffer.segment().asSlice(0, next.done));
                done += next.done;
                atEnd = next.atEnd;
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

    private static int getCount(TransferBuffer transfer, XdrReader in, RpcReply reply) throws IOException {
        Nfs3Types.getOptional(in);
        int count = in.getInt();
        transfer.atEnd = in.getBoolean();
        if (count != reply.takeBulk(transfer.data()) || (count == 0 && !transfer.atEnd)) {
            throw new XdrException("a READ has the wrong count");
        }
        return count;
    }
}
