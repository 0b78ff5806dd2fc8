package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.IBV_EVENT_COMM_EST;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_DISCONNECTED;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_REJECTED;
import static java.util.Objects.requireNonNull;

import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A queue pair's connection, as the connection manager sees it. Here is how it ends; each side adds how it begins. */
abstract class Link implements Identifier.Owner {
    final NativeQueuePair queuePair;
    final NativeDevice device;

    private @Nullable Identifier identifier;
    private @Nullable PeerInfo established;
    private boolean left;

    Link(NativeQueuePair queuePair) {
        this.queuePair = queuePair;
        this.device = queuePair.device;
    }

    /** Takes an event before the connection is established. */
    abstract void onHandshake(CmEvent event) throws CallFailed;

    abstract void stopDeadline();

    final void adopt(Identifier id) {
        identifier = id;
        id.owner = this;
        id.keep(queuePair.handle());
        queuePair.attach(this);
    }

    final Identifier identifier() {
        return requireNonNull(identifier);
    }

    @Override
    public final void onEvent(CmEvent event) {
        if (left) {
            return;
        }
        try {
            if (established == null) {
                onHandshake(event);
            } else if (event.type() == RDMA_CM_EVENT_DISCONNECTED) {
                onDisconnected(event);
            } else if (event.type() == RDMA_CM_EVENT_REJECTED) {
                queuePair.onEndedOutside(
                        new Failure(Reason.CONNECTION_LOST, "the peer gave up before it knew that it was connected"));
            }
        } catch (CallFailed e) {
            queuePair.end(e.during("connect").failure());
        }
    }

    private void onDisconnected(CmEvent event) {
        // The reason may have come since the device's thread last looked.
        device.notices.takeAsynchronous();
        boolean broken = device.adapter.isIwarp()
                ? event.status() != 0
                : queuePair.states().hasFailed();
        queuePair.onEndedOutside(
                broken ? Outcomes.unexplained() : new Failure(Reason.DISCONNECTED, "the peer disconnected"));
    }

    final void establish(byte[] privateData, int inboundReads, int outboundReads) throws CallFailed {
        if (device.adapter.isIwarp()) {
            queuePair.windows.onReady();
        }
        stopDeadline();
        established = new PeerInfo(identifier().local(), identifier().peer(), privateData, inboundReads, outboundReads);
        queuePair.events.onEstablished(established);
        queuePair.early.release();
    }

    /** On InfiniBand the application moves the queue pair, and on iWARP the kernel does. */
    final void prepare(int inboundReads, int outboundReads) throws CallFailed {
        if (!device.adapter.isIwarp()) {
            queuePair.states().follow(identifier().address, inboundReads, outboundReads);
            queuePair.windows.onReady();
        }
    }

    final void onTraffic() {
        if (established == null && !left) {
            device.libraries.call(Symbol.RDMA_NOTIFY, identifier().address, IBV_EVENT_COMM_EST);
        }
    }

    final @Nullable PeerInfo established() {
        return established;
    }

    /** The queue pair has stopped. The identifier of a connection stays, so that the kernel can repeat its DREQ. */
    final void leave() {
        left = true;
        stopDeadline();
        if (established != null) {
            identifier().later(Symbol.RDMA_DISCONNECT);
        } else {
            var _ = identifier().close();
        }
    }

    /** Returns when the kernel has let go, or at once if it may still be connecting, which can take minutes. */
    final CompletableFuture<?> close() {
        CompletableFuture<?> destroyed = identifier().close();
        return established != null ? destroyed : CompletableFuture.completedFuture(null);
    }
}
