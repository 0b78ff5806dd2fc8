package dev.verbena.nfs.client;

import dev.verbena.common.ByteSource;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive WRITEs that share a COMMIT. Their data is kept until then, and written again if the server has restarted
 * meanwhile (RFC 1813, 3.3.21).
 *
 * <p>One upload owns it. But a thread that is about to change the same bytes commits it first, so that no rewrite can
 * follow that change. So each step holds the lock, and a step that is interrupted leaves a state from which another
 * thread can go on. No code of the application runs under the lock.
 */
final class WriteBatch extends ChangeOrder.Change implements AutoCloseable {
    private static final int MAX_WRITES = 32;
    private static final int MAX_REWRITES = 10;

    private final MountedExport remote;
    private final RemoteNode file;
    private final ReentrantLock lock = new ReentrantLock();

    /** Those that are not yet durable. */
    private final List<TransferBuffer> transfers = new ArrayList<>();

    /** From the replies to their unstable writes. */
    private final Set<Long> verifiers = new HashSet<>();

    private int stability = Nfs3Types.UNSTABLE;
    private int rewrites;
    private @Nullable IOException failure;

    private volatile boolean closed;

    private WriteBatch(RemoteNode file) {
        super(ChangeScope.bytes(file, 0, 0));
        remote = file.remote;
        this.file = file;
    }

    /** Writes a source to a file, a batch at a time, and returns how many bytes there were. All are durable. */
    static long upload(RemoteNode file, long offset, ByteSource source, LongConsumer progress) throws IOException {
        long done = 0;
        for (boolean more = true; more; ) {
            try (WriteBatch batch = new WriteBatch(file)) {
                List<TransferBuffer> sent = new ArrayList<>();
                for (TransferBuffer transfer;
                        more
                                && sent.size() < MAX_WRITES
                                && (transfer = TransferBuffer.take(file.remote, sent.isEmpty())) != null; ) {
                    try {
                        int room = file.remote.writeSize.bytes;
                        transfer.offset = offset + done;
                        transfer.length =
                                source.fill(done, transfer.buffer.segment().asSlice(0, room));
                        done += transfer.length;
                        more = transfer.length == room;
                        if (transfer.length > 0) {
                            batch.add(transfer, !more);
                            sent.add(transfer);
                        }
                    } finally {
                        if (!sent.contains(transfer)) {
                            transfer.release();
                        }
                    }
                }
                for (TransferBuffer transfer : sent) {
                    batch.run(() -> batch.finishWriting(transfer));
                    progress.accept(transfer.end());
                }
                batch.commit();
            }
        }
        return done;
    }

    /**
     * Sends a buffer, and takes it over unless this throws.
     *
     * @param last whether no buffer follows. One that is alone then needs no COMMIT
     */
    private void add(TransferBuffer transfer, boolean last) throws IOException {
        remote.calls.order.settleBefore(ChangeScope.bytes(file, transfer.offset, transfer.end()));
        run(() -> {
            scope = ChangeScope.bytes(
                    file, (transfers.isEmpty() ? transfer : transfers.getFirst()).offset, transfer.end());
            remote.calls.order.addUnderWay(this);
            ChangeOrder.requireNotCancelled();
            transfers.add(transfer);
            stability = last && transfers.size() == 1 ? Nfs3Types.FILE_SYNC : Nfs3Types.UNSTABLE;
            send(transfer);
        });
    }

    /** Makes all that was added durable. */
    private void commit() throws IOException {
        run(() -> {
            while (!tryCommit()) {
                if (rewrites++ == MAX_REWRITES) {
                    throw new IOException("the server has lost the same data " + MAX_REWRITES + " times");
                }
                // A verifier that keeps changing cannot spoil a stable write.
                stability = rewrites == 1 ? stability : Nfs3Types.FILE_SYNC;
                verifiers.clear();
                for (TransferBuffer transfer : transfers) {
                    transfer.done = 0;
                    send(transfer);
                }
            }
            release();
        });
    }

    private void send(TransferBuffer transfer) {
        RpcRequest.Bulk data = transfer.next(remote.writeSize);
        long offset = transfer.offset + transfer.done;
        int wanted = stability;
        ChangeScope range = ChangeScope.bytes(file, offset, offset + data.length());
        transfer.call = remote.calls.start(Procedure.WRITE, file.handle(), range, request -> {
            request.head.putLong(offset).putInt(data.length()).putInt(wanted);
            request.endWith(data);
        });
    }

    private void finishWriting(TransferBuffer transfer) throws IOException {
        transfer.finish(
                remote.writeSize, (in, _) -> getCount(in, transfer.data().length()), () -> send(transfer));
    }

    private int getCount(XdrReader in, int sent) {
        remote.calls.onSeen(Nfs3Types.getChange(in));
        int count = in.getAtMost(sent);
        if (count == 0) {
            throw new XdrException("a WRITE took nothing");
        }
        if (in.getInt() != Nfs3Types.FILE_SYNC) {
            verifiers.add(in.getLong());
        }
        return count;
    }

    private boolean tryCommit() throws IOException {
        for (TransferBuffer transfer : transfers) {
            finishWriting(transfer);
        }
        if (verifiers.isEmpty()) {
            return true;
        }
        Consumer<RpcRequest> wholeFile = request -> request.head.putLong(0).putInt(0);
        long verifier = remote.calls.call(Procedure.COMMIT, file.handle(), null, wholeFile, (in, _) -> {
            remote.calls.onSeen(Nfs3Types.getChange(in));
            return in.getLong();
        });
        return verifiers.equals(Set.of(verifier));
    }

    @Override
    void settle() throws InterruptedIOException {
        try {
            commit();
        } catch (InterruptedIOException e) {
            throw e;
        } catch (IOException ownersFailure) {
            // The owner's next step throws it.
        }
    }

    private void run(Step step) throws IOException {
        try {
            lock.lockInterruptibly();
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        }
        try {
            if (failure != null) {
                throw failure;
            }
            step.run();
        } catch (InterruptedIOException e) {
            throw e;
        } catch (IOException e) {
            failure = e;
            release();
            throw e;
        } finally {
            lock.unlock();
            releaseIfClosed();
        }
    }

    /** Calls without a reply enter the order before the batch leaves it. */
    private void release() {
        transfers.forEach(TransferBuffer::release);
        transfers.clear();
        verifiers.clear();
        remote.calls.order.remove(this);
    }

    private void releaseIfClosed() {
        if (closed && lock.tryLock()) {
            try {
                release();
            } finally {
                lock.unlock();
            }
        }
    }

    /** Does not wait. If another thread is committing the batch, that one releases it. */
    @Override
    public void close() {
        closed = true;
        releaseIfClosed();
    }

    private interface Step {
        void run() throws IOException;
    }
}
