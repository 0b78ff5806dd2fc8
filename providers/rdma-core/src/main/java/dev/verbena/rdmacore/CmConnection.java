package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_COMM_EST;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_DISCONNECTED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_REJECTED;
import static java.util.Objects.requireNonNull;

import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.ErrorMapping;
import dev.verbena.rdmacore.ffi.Symbol;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A queue pair's connection, as the connection manager sees it. This class handles teardown, and the subclasses handle
 * the active and the passive handshake. Guarded by the device's lock.
 */
abstract class CmConnection implements CmId.EventHandler {
    final NativeQueuePair queuePair;
    final NativeDevice device;

    private @Nullable CmId cmId;
    private @Nullable PeerInfo established;
    private boolean stopped;

    CmConnection(NativeQueuePair queuePair) {
        this.queuePair = queuePair;
        this.device = queuePair.device;
    }

    /** Takes an event before the connection is established. */
    abstract void onHandshake(CmEvent event) throws CallFailed;

    abstract void stopDeadline();

    final void adopt(CmId id) {
        cmId = id;
        id.handler = this;
        id.keep(queuePair.handle());
        queuePair.attach(this);
    }

    final CmId cmId() {
        return requireNonNull(cmId);
    }

    @Override
    public final void onEvent(CmEvent event) {
        if (stopped) {
            return;
        }
        try {
            if (established == null) {
                onHandshake(event);
            } else if (event.type() == RDMA_CM_EVENT_DISCONNECTED) {
                onDisconnected(event);
            } else if (event.type() == RDMA_CM_EVENT_REJECTED) {
                queuePair.onEndedExternally(
                        new Failure(Reason.CONNECTION_LOST, "the peer gave up before it knew that it was connected"));
            }
        } catch (CallFailed e) {
            queuePair.end(e.during("connect").failure());
        }
    }

    private void onDisconnected(CmEvent event) {
        // An asynchronous event with the cause may have arrived since the event thread last polled.
        device.asyncEvents.processAsyncEvents();
        boolean broken = device.adapter.isIwarp()
                ? event.status() != 0
                : queuePair.states().hasFailed();
        queuePair.onEndedExternally(
                broken ? ErrorMapping.unexplained() : new Failure(Reason.DISCONNECTED, "the peer disconnected"));
    }

    final void establish(byte[] privateData, int inboundReads, int outboundReads) throws CallFailed {
        if (device.adapter.isIwarp()) {
            queuePair.windows.onReady();
        }
        stopDeadline();
        established = new PeerInfo(cmId().local(), cmId().peer(), privateData, inboundReads, outboundReads);
        queuePair.events.onEstablished(established);
        queuePair.early.release();
    }

    /** On InfiniBand the application moves the queue pair, and on iWARP the kernel does. */
    final void prepare(int inboundReads, int outboundReads) throws CallFailed {
        if (!device.adapter.isIwarp()) {
            queuePair.states().moveToRtsFromCm(cmId().address, inboundReads, outboundReads);
            queuePair.windows.onReady();
        }
    }

    final void onCommEstablished() {
        if (established == null && !stopped) {
            device.libraries.call(Symbol.RDMA_NOTIFY, cmId().address, IBV_EVENT_COMM_EST);
        }
    }

    final @Nullable PeerInfo established() {
        return established;
    }

    /** The CM ID of an established connection is kept, so that the kernel can repeat its DREQ. */
    final void onQueuePairStopped() {
        stopped = true;
        stopDeadline();
        if (established != null) {
            cmId().callAsync(Symbol.RDMA_DISCONNECT);
        } else {
            var _ = cmId().close();
        }
    }

    /**
     * The result completes once the CM ID is destroyed, or at once if the kernel may still be connecting, which can
     * take minutes.
     */
    final CompletableFuture<?> close() {
        CompletableFuture<?> destroyed = cmId().close();
        return established != null ? destroyed : CompletableFuture.completedFuture(null);
    }
}
