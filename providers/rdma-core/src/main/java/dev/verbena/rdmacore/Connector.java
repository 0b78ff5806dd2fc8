package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_CONNECT_RESPONSE;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_ESTABLISHED;

import dev.verbena.ConnectParameters;
import java.net.InetSocketAddress;

/** The side that connects. */
final class Connector extends Link {
    private final ConnectParameters parameters;
    private final Dialling dialling;

    Connector(NativeQueuePair queuePair, InetSocketAddress peer, ConnectParameters parameters) {
        super(queuePair);
        this.parameters = parameters;
        dialling = new Dialling(
                device,
                peer,
                new Identifier.Offer(parameters, queuePair.number(), queuePair.sharesReceives()),
                queuePair::end);
    }

    void start() {
        dialling.start(false, this::adopt);
    }

    @Override
    void onHandshake(CmEvent event) throws CallFailed {
        boolean iwarp = device.adapter.isIwarp();
        if (event.type() != (iwarp ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE)) {
            dialling.onEvent(event);
            return;
        }
        boolean swapped = iwarp && device.adapter.driver() != Driver.CHELSIO;
        int inbound =
                Math.min(parameters.inboundReads(), swapped ? event.initiatorDepth() : event.responderResources());
        int outbound =
                Math.min(parameters.outboundReads(), swapped ? event.responderResources() : event.initiatorDepth());
        prepare(inbound, outbound);
        if (!iwarp) {
            device.libraries.call(Symbol.RDMA_ESTABLISH, identifier().address).check();
        }
        establish(event.privateData(), inbound, outbound);
    }

    @Override
    void stopDeadline() {
        dialling.stop();
    }
}
