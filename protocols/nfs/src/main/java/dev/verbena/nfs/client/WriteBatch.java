package dev.verbena.nfs.client;

import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.CallRefusedException;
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
import org.jspecify.annotations.Nullable;

/**
 * Consecutive WRITEs that share a COMMIT. Their data is kept until then, and written again if the server has restarted
 * meanwhile (RFC 1813, 3.3.21).
 *
 * <p>One upload owns it. But a thread that is about to change the same bytes commits it first, so that no rewrite can
 * follow that change. So each step holds the lock, and a step that is interrupted leaves a state from which another
 * thread can go on. No code of the application runs under the lock.
 */
final class WriteBatch implements ChangeOrder.Change, AutoCloseable {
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
    private volatile ChangeScope scope;
    private volatile boolean closed;

    WriteBatch(MountedExport remote, RemoteNode file) {
        this.remote = remote;
        this.file = file;
        scope = ChangeScope.bytes(file, 0, 0);
    }

    /**
     * Sends a buffer, and takes it over unless this throws.
     *
     * @param last whether no buffer follows. One that is alone then needs no COMMIT
     */
    void add(TransferBuffer transfer, boolean last) throws IOException {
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

    /** Waits until the server has taken a buffer that was added. */
    void awaitWritten(TransferBuffer transfer) throws IOException {
        run(() -> finishWriting(transfer));
    }

    /** Makes all that was added durable. */
    void commit() throws IOException {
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

    /** A server may take less than it was sent. */
    private void finishWriting(TransferBuffer transfer) throws IOException {
        while (transfer.done < transfer.length) {
            int sent = transfer.call().data().length();
            try {
                transfer.done += transfer.call().await((in, _) -> getCount(in, sent));
            } catch (CallRefusedException e) {
                remote.writeSize.shrinkOrThrow(sent, e);
            }
            if (transfer.done < transfer.length) {
                send(transfer);
            }
        }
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
        long verifier = remote.calls.call(
                Procedure.COMMIT,
                file.handle(),
                null,
                request -> request.head.putLong(0).putInt(0),
                (in, _) -> {
                    remote.calls.onSeen(Nfs3Types.getChange(in));
                    return in.getLong();
                });
        return verifiers.equals(Set.of(verifier));
    }

    @Override
    public ChangeScope scope() {
        return scope;
    }

    @Override
    public void settle() throws InterruptedIOException {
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
