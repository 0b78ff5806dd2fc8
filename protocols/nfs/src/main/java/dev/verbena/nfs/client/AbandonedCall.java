package dev.verbena.nfs.client;

import static java.util.Objects.requireNonNull;

import dev.verbena.Verbena;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.rpc.RpcRequest;
import java.io.IOException;
import java.time.Instant;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * A change that was sent, and whose caller has stopped waiting. While its connection lasts, settling waits for its reply.
 * Thread-safe.
 *
 * <p>Once the connection is gone, only a repeat with the same XID shows for certain that it is over: the server's duplicate
 * request cache runs just one of the copies (RFC 1813, 4.5). But that copy may be the first to run, and must not land on
 * what anyone has changed since. So it is repeated only if its file is unchanged, and otherwise the {@link ReconnectBarrier} ends it.
 */
final class AbandonedCall extends ChangeOrder.Change {
    private final Nfs3Caller calls;

    private final Runnable release;
    private final AtomicBoolean ended = new AtomicBoolean();

    /** A time that the server's clock had reached before the caller gave up. */
    private final Instant serverTime;

    private volatile RpcRequest request;
    private volatile long lostAt = Verbena.nanoTime();

    private AbandonedCall(Nfs3Caller calls, ChangeScope scope, RpcRequest request, Runnable release) {
        super(scope);
        this.calls = calls;
        this.request = request;
        this.release = release;
        serverTime = calls.latestChange();
    }

    /** Keeps a call in the order until it is over, and then runs {@code release}. */
    static void track(Nfs3Caller calls, ChangeScope scope, RpcRequest request, Runnable release) {
        AbandonedCall call = new AbandonedCall(calls, scope, request, release);
        calls.order.addAbandoned(call);
        call.endAtReplyTo(request);
    }

    private void endAtReplyTo(RpcRequest copy) {
        var _ = copy.reply.whenComplete((_, _) -> {
            lostAt = Verbena.nanoTime();
            if (!copy.inDoubt) {
                end();
            }
        });
    }

    private void end() {
        if (!ended.getAndSet(true)) {
            calls.order.remove(this);
            release.run();
        }
    }

    @Override
    void settle() throws IOException {
        RpcRequest copy = request;
        if (copy.reply.isDone() && copy.inDoubt) {
            boolean repeats = scope.isInOneFile() && isUnchanged();
            if (!repeats) {
                calls.barrier.await(requireNonNull(scope.file()), lostAt);
            }
            copy = repeatOrEnd(copy, repeats);
        }
        try {
            calls.rpc.await(copy);
        } catch (IOException e) {
            if (!ended.get() && copy.inDoubt) {
                throw e;
            }
        }
    }

    private boolean isUnchanged() throws IOException {
        try {
            return !requireNonNull(scope.file()).attributes().changed().isAfter(serverTime);
        } catch (NfsException gone) {
            return false;
        }
    }

    /** Returns the copy to wait for, since another thread may have settled this meanwhile. */
    private synchronized RpcRequest repeatOrEnd(RpcRequest failed, boolean repeats) {
        if (request.equals(failed) && !repeats) {
            end();
        } else if (request.equals(failed) && !ended.get()) {
            RpcRequest copy = failed.repeat();
            endAtReplyTo(copy);
            calls.rpc.start(copy);
            request = copy;
        }
        return request;
    }
}
