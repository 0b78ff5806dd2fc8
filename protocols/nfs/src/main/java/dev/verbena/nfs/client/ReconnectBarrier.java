package dev.verbena.nfs.client;

import dev.verbena.Verbena;
import dev.verbena.common.Threads;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.time.Duration;
import java.util.function.Consumer;

/**
 * Waits out a change that was sent on a connection which is gone, without sending it again. Thread-safe.
 *
 * <p>A server that has answered for a second has also seen the old connection end, and starts no more of its calls. One
 * that it has started holds its file's lock, and an empty SETATTR waits for that lock.
 */
final class ReconnectBarrier {
    private static final Duration NOTICE = Duration.ofSeconds(1);

    private final Nfs3Caller calls;
    private long answeringSince = Verbena.nanoTime();

    ReconnectBarrier(Nfs3Caller calls) {
        this.calls = calls;
    }

    /** Takes the time at which the connection was given up. */
    void await(RemoteNode file, long lostAt) throws IOException {
        takeLock(file);
        long left = onAnswer(lostAt) + NOTICE.toNanos() - Verbena.nanoTime();
        if (left > 0) {
            Threads.sleep(Duration.ofNanos(left));
            takeLock(file);
        }
    }

    private synchronized long onAnswer(long lostAt) {
        if (answeringSince - lostAt <= 0) {
            answeringSince = Verbena.nanoTime();
        }
        return answeringSince;
    }

    /** Its guard is a time of change in 1970, so the server refuses it, and leaves even that time alone. */
    private void takeLock(RemoteNode file) throws IOException {
        Consumer<RpcRequest> guarded = request -> {
            Nfs3Types.putChanges(request.head, AttributeChanges.none());
            request.head.putBoolean(true).putLong(1);
        };
        try {
            calls.call(Procedure.SETATTR, file.handle(), null, guarded, (_, _) -> true);
        } catch (NfsException expected) {
            // Any status shows that the server has come to it.
        }
    }
}
