package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_COMM_EST;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_ERROR;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_RESPONSE;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_DISCONNECTED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ESTABLISHED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_REJECTED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_UNREACHABLE;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import dev.verbena.rdmacore.adapter.Adapter;
import dev.verbena.rdmacore.adapter.VendorDriver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.ErrorMapping;
import dev.verbena.rdmacore.ffi.Symbol;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A queue pair's connection, as the connection manager sees it. The active side calls {@code rdma_connect}, and then
 * {@code rdma_establish} except on iWARP. The passive side calls {@code rdma_accept}, and waits for ESTABLISHED. Guarded by the
 * device's lock.
 */
final class CmConnection {
    @Nullable
    PeerInfo established;

    private final NativeQueuePair queuePair;
    private final NativeDevice device;
    private final CmId cmId;
    private Handshake handshake = _ -> {};
    private boolean stopped;

    private CmConnection(NativeQueuePair queuePair, CmId cmId) {
        this.queuePair = queuePair;
        this.device = queuePair.device;
        this.cmId = cmId;
        cmId.handler = this::onEvent;
        // The failure of a device reaches a connection through its queue pair.
        cmId.onDeviceFailed = _ -> {};
        // On iWARP, destroying a queue pair waits for its CM ID.
        cmId.handle.keep(queuePair.handle);
        queuePair.connection = this;
        queuePair.early.hold();
    }

    static void connect(NativeQueuePair queuePair, InetSocketAddress peer, ConnectParameters parameters) {
        ActiveCmId active = new ActiveCmId(queuePair.device, peer, queuePair.connParams(parameters), queuePair::end);
        active.start(false, id -> {
            CmConnection connection = new CmConnection(queuePair, id);
            connection.handshake = event -> connection.whileConnecting(event, active, parameters);
        });
    }

    private void whileConnecting(CmEvent event, ActiveCmId active, ConnectParameters parameters) throws CallFailed {
        boolean iwarp = device.adapter.isIwarp();
        if (event.type() != (iwarp ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE)) {
            active.onEvent(event);
            return;
        }
        boolean swapped = iwarp && device.adapter.driver() != VendorDriver.CHELSIO;
        int inbound =
                Math.min(parameters.inboundReads(), swapped ? event.initiatorDepth() : event.responderResources());
        int outbound =
                Math.min(parameters.outboundReads(), swapped ? event.responderResources() : event.initiatorDepth());
        prepare(inbound, outbound);
        if (!iwarp) {
            device.libraries.check(Symbol.RDMA_ESTABLISH, cmId.address);
        }
        establish(event.privateData(), inbound, outbound);
    }

    static void accept(NativeQueuePair queuePair, CmId request, PeerInfo requester, ConnectParameters parameters) {
        Adapter adapter = queuePair.device.adapter;
        // These drivers advertise at least the IRD that the peer asked for, whatever rdma_accept is given.
        int inbound = adapter.isIwarp() && adapter.driver() != VendorDriver.OTHER
                ? requester.inboundReads()
                : Math.min(parameters.inboundReads(), requester.inboundReads());
        int outbound = Math.min(parameters.outboundReads(), requester.outboundReads());
        ConnectParameters agreed = parameters.withReadDepths(inbound, outbound);
        CmConnection connection = new CmConnection(queuePair, request);
        connection.handshake = event -> connection.whileAccepting(event, requester.privateData(), agreed);
        Failure silence =
                new Failure(Reason.UNREACHABLE, "the peer did not confirm the connection; check that it still runs");
        request.setDeadline(agreed.timeout(), () -> queuePair.end(silence));
        try {
            connection.prepare(inbound, outbound);
            request.callAsync(
                    Symbol.RDMA_ACCEPT,
                    queuePair.connParams(agreed),
                    _ -> queuePair.end(NativeConnectRequest.lapsed()));
        } catch (CallFailed e) {
            queuePair.end(e.during("accept").failure());
        }
    }

    private void whileAccepting(CmEvent event, byte[] requestData, ConnectParameters agreed) throws CallFailed {
        switch (event.type()) {
            case RDMA_CM_EVENT_ESTABLISHED -> {
                // The kernel passes an iWARP driver's ORD as the responder resources (cma_iw_handler).
                int outbound = device.adapter.learnsReadDepthsLate()
                        ? Math.min(agreed.outboundReads(), event.responderResources())
                        : agreed.outboundReads();
                establish(requestData, agreed.inboundReads(), outbound);
            }
            case RDMA_CM_EVENT_REJECTED,
                    RDMA_CM_EVENT_UNREACHABLE,
                    RDMA_CM_EVENT_CONNECT_ERROR,
                    RDMA_CM_EVENT_DISCONNECTED -> queuePair.end(NativeConnectRequest.lapsed());
            default -> {}
        }
    }

    /** On InfiniBand the application moves the queue pair, and on iWARP the kernel does. */
    private void prepare(int inboundReads, int outboundReads) throws CallFailed {
        if (!device.adapter.isIwarp()) {
            queuePair.states().moveToRtsFromCm(cmId.address, inboundReads, outboundReads);
            queuePair.windows.onReady();
        }
    }

    private void establish(byte[] privateData, int inboundReads, int outboundReads) throws CallFailed {
        if (device.adapter.isIwarp()) {
            queuePair.windows.onReady();
        }
        cmId.cancelDeadline();
        established = new PeerInfo(cmId.local(), cmId.peer(), privateData, inboundReads, outboundReads);
        queuePair.events.onEstablished(established);
        queuePair.early.release();
    }

    private void onEvent(CmEvent event) {
        if (stopped) {
            return;
        }
        try {
            if (established == null) {
                handshake.onEvent(event);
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

    /** Handles {@code IBV_EVENT_COMM_EST}: a packet has arrived before the connection manager's last message. */
    void onCommEstablished() {
        if (established == null && !stopped) {
            device.libraries.call(Symbol.RDMA_NOTIFY, cmId.address, IBV_EVENT_COMM_EST);
        }
    }

    /** The CM ID of an established connection is kept, so that the kernel can repeat its DREQ. */
    void onQueuePairStopped() {
        stopped = true;
        if (established != null) {
            cmId.callAsync(() -> device.libraries.call(Symbol.RDMA_DISCONNECT, cmId.address));
        } else {
            cmId.close();
        }
    }

    /** The result completes once the CM ID is destroyed, or at once if the kernel may still be connecting, which can take minutes. */
    CompletableFuture<?> close() {
        cmId.close();
        return established != null ? cmId.calls : CompletableFuture.completedFuture(null);
    }

    /** Takes the events before the connection is established. */
    private interface Handshake {
        void onEvent(CmEvent event) throws CallFailed;
    }
}
