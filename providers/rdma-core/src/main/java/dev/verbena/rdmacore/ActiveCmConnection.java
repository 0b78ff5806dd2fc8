package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_RESPONSE;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ESTABLISHED;

import dev.verbena.ConnectParameters;
import dev.verbena.rdmacore.adapter.VendorDriver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Symbol;
import java.net.InetSocketAddress;

/**
 * The active side of a connection: {@code rdma_connect}, then {@code rdma_establish} except on iWARP. Guarded by the
 * device's lock.
 */
final class ActiveCmConnection extends CmConnection {
    private final ConnectParameters parameters;
    private final ActiveCmId activeId;

    ActiveCmConnection(NativeQueuePair queuePair, InetSocketAddress peer, ConnectParameters parameters) {
        super(queuePair);
        this.parameters = parameters;
        activeId = new ActiveCmId(
                device,
                peer,
                new CmId.ConnParams(parameters, queuePair.number(), queuePair.sharesReceives()),
                queuePair::end);
    }

    void start() {
        activeId.start(false, this::adopt);
    }

    @Override
    void onHandshake(CmEvent event) throws CallFailed {
        boolean iwarp = device.adapter.isIwarp();
        if (event.type() != (iwarp ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE)) {
            activeId.onEvent(event);
            return;
        }
        boolean swapped = iwarp && device.adapter.driver() != VendorDriver.CHELSIO;
        int inbound =
                Math.min(parameters.inboundReads(), swapped ? event.initiatorDepth() : event.responderResources());
        int outbound =
                Math.min(parameters.outboundReads(), swapped ? event.responderResources() : event.initiatorDepth());
        prepare(inbound, outbound);
        if (!iwarp) {
            device.libraries.check(Symbol.RDMA_ESTABLISH, cmId().address);
        }
        establish(event.privateData(), inbound, outbound);
    }

    @Override
    void stopDeadline() {
        activeId.stop();
    }
}
