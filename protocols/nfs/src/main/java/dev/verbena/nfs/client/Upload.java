package dev.verbena.nfs.client;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongConsumer;

/** Writes to a file with several WRITEs in flight, and commits them in batches. */
final class Upload {
    private static final int BATCH = 32;

    private final MountedExport remote;
    private final RemoteNode file;
    private final Source source;
    private final LongConsumer progress;
    private long position;
    private boolean atEnd;

    Upload(MountedExport remote, RemoteNode file, Source source, LongConsumer progress) {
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
                for (TransferBuffer transfer : fill(batch)) {
                    batch.awaitWritten(transfer);
                    progress.accept(transfer.end());
                }
                batch.commit();
            }
        }
        return position - offset;
    }

    private List<TransferBuffer> fill(WriteBatch batch) throws IOException {
        List<TransferBuffer> sent = new ArrayList<>();
        for (TransferBuffer transfer;
                !atEnd && sent.size() < BATCH && (transfer = TransferBuffer.take(remote, sent.isEmpty())) != null; ) {
            boolean added = false;
            try {
                int room = remote.writeSize.bytes();
                transfer.offset = position;
                transfer.length =
                        source.fill(position, transfer.buffer.segment().asSlice(0, room));
                position = transfer.end();
                atEnd = transfer.length < room;
                if (transfer.length > 0) {
                    batch.add(transfer, atEnd);
                    added = true;
                    sent.add(transfer);
                }
            } finally {
                if (!added) {
                    transfer.release();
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
