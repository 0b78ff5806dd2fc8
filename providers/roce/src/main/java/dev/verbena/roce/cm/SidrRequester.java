package dev.verbena.roce.cm;

import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.RocePort;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.net.UdpAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/** Service ID resolution (SIDR): sends SIDR_REQs, which ask a peer for the QPN and Q_Key of a UD service. */
public final class SidrRequester {
    private static final int MAX_PENDING = 4096;

    private final PortDevice device;
    private final ConnectionManager manager;
    private final Map<Integer, Pending> pending = new HashMap<>();

    SidrRequester(ConnectionManager manager) {
        this.manager = manager;
        device = manager.device;
    }

    public void start(
            InetSocketAddress service,
            ConnectParameters parameters,
            Consumer<DatagramService> found,
            Consumer<Failure> failed)
            throws RdmaException {
        RocePort.requireUnicast(service.getAddress());
        UdpAddress peer = device.port.destinationOf(service.getAddress());
        if (pending.size() == MAX_PENDING) {
            throw new RdmaException(Reason.OUT_OF_RESOURCES, MAX_PENDING + " look-ups are under way; wait for some");
        }

        int requestId = manager.newId(pending.keySet());
        MadRetransmitter retransmitter = new MadRetransmitter(manager, device.firstShard(), peer);
        pending.put(requestId, new Pending(peer, sidrRep -> {
            retransmitter.stop();
            switch (sidrRep.get(CmField.SIDR_REP_STATUS)) {
                case IncomingSidrRequest.STATUS_SUCCESS ->
                    found.accept(new DatagramService(
                            service,
                            sidrRep.get(CmField.SIDR_REP_QPN),
                            sidrRep.get(CmField.SIDR_REP_Q_KEY),
                            sidrRep.privateData()));
                case IncomingSidrRequest.STATUS_UNSUPPORTED -> failed.accept(RejReason.refused());
                default -> failed.accept(Failure.rejected(sidrRep.privateData()));
            }
        }));
        Mad sidrReq = new Mad(Mad.Type.SIDR_REQ, manager.newTransactionId())
                .set(CmField.LOCAL_COMM_ID, requestId)
                .set(CmField.SIDR_REQ_PARTITION_KEY, Packet.DEFAULT_P_KEY)
                .set(CmField.SERVICE_ID, parameters.serviceId().orElse(IpCmHeader.serviceId(service.getPort(), true)))
                .setPrivateData(IpCmHeader.wrap(parameters, device.port.address(), manager.listeners.nextPort(), peer));
        retransmitter.start(sidrReq, parameters.timeout(), () -> {
            pending.remove(requestId);
            failed.accept(RejReason.unanswered(device, peer, parameters.timeout()));
        });
    }

    /** Returns false if nobody waits for this reply. */
    boolean onSidrRep(Mad sidrRep, UdpAddress from) {
        int requestId = sidrRep.get(CmField.LOCAL_COMM_ID);
        Pending lookup = pending.get(requestId);
        if (lookup == null || !from.hasHostOf(lookup.peer)) {
            return false;
        }
        pending.remove(requestId);
        lookup.onReply.accept(sidrRep);
        return true;
    }

    private record Pending(UdpAddress peer, Consumer<Mad> onReply) {}
}
