package dev.verbena.nfs.client;

import dev.verbena.nfs.rpc.Request;
import dev.verbena.nfs.rpc.RpcClient;
import java.io.IOException;

/**
 * A change that was sent, and whose caller has stopped waiting. Only a reply shows that it is over. If the client has
 * given the server up meanwhile, settling repeats the call with its XID: the server's duplicate request cache then runs
 * just one of the copies (RFC 1813, 4.5). Thread-safe.
 */
final class AbandonedCall implements ChangeOrder.Change {
    private final RpcClient rpc;
    private final ChangeOrder order;
    private final Scope scope;
    private final Runnable release;
    private Request request;

    private AbandonedCall(RpcClient rpc, ChangeOrder order, Scope scope, Request request, Runnable release) {
        this.rpc = rpc;
        this.order = order;
        this.scope = scope;
        this.request = request;
        this.release = release;
    }

    /** Keeps a call in the order until it is answered, and then runs {@code release}. */
    static void track(RpcClient rpc, ChangeOrder order, Scope scope, Request request, Runnable release) {
        AbandonedCall call = new AbandonedCall(rpc, order, scope, request, release);
        order.addAbandoned(call);
        call.endAtReplyTo(request);
    }

    private void endAtReplyTo(Request copy) {
        var _ = copy.reply.whenComplete((_, _) -> {
            if (!copy.isInDoubt()) {
                order.remove(this);
                release.run();
            }
        });
    }

    @Override
    public Scope scope() {
        return scope;
    }

    @Override
    public void settle() throws IOException {
        Request copy = copyInFlight();
        try {
            rpc.await(copy);
        } catch (IOException e) {
            if (copy.isInDoubt()) {
                throw e;
            }
        }
    }

    private synchronized Request copyInFlight() {
        if (request.reply.isDone() && request.isInDoubt()) {
            request = request.repeat();
            endAtReplyTo(request);
            rpc.start(request);
        }
        return request;
    }
}
