package dev.verbena.nfs.client;

import static java.util.Objects.requireNonNull;

import dev.verbena.PooledBuffer;
import dev.verbena.Region;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.RpcRequest;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** One buffer of a transfer, and the call that is moving it. */
final class TransferBuffer {
    final Region buffer;
    long offset;
    int length;

    /** How many bytes the server has taken or given. */
    int done;

    /** Whether a READ has met the end of the file. */
    boolean atEnd;

    Nfs3Caller.@Nullable Pending call;

    private final PooledBuffer loan;

    private TransferBuffer(PooledBuffer loan) {
        this.loan = loan;
        this.buffer = loan.region();
    }

    /** Waits for a buffer only if the transfer has none, so that two transfers never wait for each other. */
    static @Nullable TransferBuffer take(MountedExport remote, boolean first) throws IOException {
        PooledBuffer buffer = remote.buffers.poll();
        if (buffer == null && first) {
            remote.calls.order.settleSurplus();
            buffer = Threads.take(remote.buffers);
        }
        return buffer == null ? null : new TransferBuffer(buffer);
    }

    long end() {
        return offset + length;
    }

    /** Returns as much of what is not done as one call can move. */
    RpcRequest.Bulk next(MountedExport.TransferSize size) {
        return new RpcRequest.Bulk(buffer, done, Math.min(length - done, size.bytes));
    }

    /** Returns what the call asks for, or sends. */
    RpcRequest.Bulk data() {
        return requireNonNull(call).data();
    }

    /** Waits until all is done. A server may move less than was asked for, anywhere, so {@code sendRest} makes the next call. */
    void finish(MountedExport.TransferSize size, Nfs3Caller.Decoder<Integer> count, Runnable sendRest)
            throws IOException {
        while (done < length && !atEnd) {
            try {
                done += requireNonNull(call).await(count);
            } catch (CallRefusedException e) {
                size.shrinkOrThrow(data().length(), e);
            }
            if (done < length && !atEnd) {
                sendRest.run();
            }
        }
    }

    /** Gives the buffer back once the server can no longer touch it. */
    void release() {
        if (call == null) {
            loan.close();
        } else {
            call.end(loan::close);
        }
    }
}
