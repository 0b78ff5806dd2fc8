package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_ERROR;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_DISCONNECTED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ESTABLISHED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_REJECTED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_UNREACHABLE;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import dev.verbena.rdmacore.adapter.VendorDriver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Symbol;

/**
 * The passive side of a connection: {@code rdma_accept}, then the wait for ESTABLISHED. Guarded by the device's lock.
 */
final class PassiveCmConnection extends CmConnection {
    private final byte[] privateData;
    private final ConnectParameters agreed;
    private Runnable cancelDeadline = () -> {};

    PassiveCmConnection(NativeQueuePair queuePair, PeerInfo requester, ConnectParameters parameters) {
        super(queuePair);
        privateData = requester.privateData();
        // These drivers advertise at least the IRD that the peer asked for, whatever rdma_accept is given.
        int inbound = device.adapter.isIwarp() && device.adapter.driver() != VendorDriver.OTHER
                ? requester.inboundReads()
                : Math.min(parameters.inboundReads(), requester.inboundReads());
        agreed = parameters.withReadDepths(inbound, Math.min(parameters.outboundReads(), requester.outboundReads()));
    }

    void start(CmId request) {
        adopt(request);
        cancelDeadline = device.loop.schedule(
                agreed.timeout(),
                () -> queuePair.end(new Failure(
                        Reason.UNREACHABLE, "the peer did not confirm the connection; check that it still runs")));
        try {
            prepare(agreed.inboundReads(), agreed.outboundReads());
            request.callAsync(
                    Symbol.RDMA_ACCEPT,
                    new CmId.ConnParams(agreed, queuePair.number(), queuePair.sharesReceives()),
                    _ -> giveUp());
        } catch (CallFailed e) {
            queuePair.end(e.during("accept").failure());
        }
    }

    @Override
    void onHandshake(CmEvent event) throws CallFailed {
        switch (event.type()) {
            case RDMA_CM_EVENT_ESTABLISHED -> {
                // The kernel passes an iWARP driver's ORD as the responder resources (cma_iw_handler).
                int outbound = device.adapter.learnsReadDepthsLate()
                        ? Math.min(agreed.outboundReads(), event.responderResources())
                        : agreed.outboundReads();
                establish(privateData, agreed.inboundReads(), outbound);
            }
            case RDMA_CM_EVENT_REJECTED,
                    RDMA_CM_EVENT_UNREACHABLE,
                    RDMA_CM_EVENT_CONNECT_ERROR,
                    RDMA_CM_EVENT_DISCONNECTED -> giveUp();
            default -> {}
        }
    }

    private void giveUp() {
        queuePair.end(NativeConnectRequest.lapsed());
    }

    @Override
    void stopDeadline() {
        cancelDeadline.run();
    }
}
