package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_CONNECT_ERROR;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_DISCONNECTED;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_ESTABLISHED;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_REJECTED;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_UNREACHABLE;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;

/** The side that accepts. */
final class Accepter extends Link {
    private final byte[] privateData;
    private final ConnectParameters agreed;
    private Runnable cancelDeadline = () -> {};

    Accepter(NativeQueuePair queuePair, PeerInfo asking, ConnectParameters parameters) {
        super(queuePair);
        privateData = asking.privateData();
        // These drivers tell the peer that they serve all that was asked for, or more, whatever they are given.
        int inbound = device.adapter.isIwarp() && device.adapter.driver() != Driver.OTHER
                ? asking.inboundReads()
                : Math.min(parameters.inboundReads(), asking.inboundReads());
        agreed = parameters.withReadDepths(inbound, Math.min(parameters.outboundReads(), asking.outboundReads()));
    }

    void start(Identifier request) {
        adopt(request);
        cancelDeadline = device.loop.schedule(
                agreed.timeout(),
                () -> queuePair.end(new Failure(
                        Reason.UNREACHABLE, "the peer did not confirm the connection; check that it still runs")));
        try {
            prepare(agreed.inboundReads(), agreed.outboundReads());
            request.later(
                    Symbol.RDMA_ACCEPT,
                    new Identifier.Offer(agreed, queuePair.number(), queuePair.sharesReceives()),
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
        queuePair.end(NativeRequest.lapsed());
    }

    @Override
    void stopDeadline() {
        cancelDeadline.run();
    }
}
