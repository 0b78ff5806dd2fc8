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
        // siw tells the peer that it serves all that was asked for, whatever it is given.
        int inbound = device.adapter.driver() == Driver.SIW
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
            case RDMA_CM_EVENT_ESTABLISHED -> establish(privateData, agreed.inboundReads(), agreed.outboundReads());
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
