package dev.verbena.roce;

import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.soft.net.UdpAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/** This device's own SIDR requests, which ask a peer for the queue pair behind a datagram service. */
final class Lookups {
    private static final int MAX_PENDING = 4096;

    private final RoceDevice device;
    private final Map<Integer, Lookup> pending = new HashMap<>();

    Lookups(RoceDevice device) {
        this.device = device;
    }

    void start(
            UdpAddress peer,
            InetSocketAddress service,
            ConnectParameters parameters,
            Consumer<DatagramService> found,
            Consumer<Failure> failed)
            throws RdmaException {
        if (pending.size() == MAX_PENDING) {
            throw new RdmaException(Reason.OUT_OF_RESOURCES, MAX_PENDING + " look-ups are under way; wait for some");
        }
        Manager manager = device.manager;
        int id = manager.newId(pending.keySet());
        Exchange exchange = new Exchange(device, peer);
        pending.put(id, new Lookup(peer, service, exchange, found, failed));
        Mad request = new Mad(Mad.Type.SIDR_REQ, manager.newTransaction())
                .set(Field.SENDER_ID, id)
                .set(Field.SIDR_REQ_PARTITION, Packet.DEFAULT_PARTITION)
                .set(Field.SERVICE_ID, parameters.serviceId().orElse(ServiceAddress.serviceId(service.getPort(), true)))
                .setPrivateData(
                        ServiceAddress.wrap(parameters, device.port.address(), manager.services.nextPort(), peer));
        exchange.start(request, parameters.timeout(), () -> {
            pending.remove(id);
            failed.accept(Rejection.unanswered(device, peer, parameters.timeout()));
        });
    }

    /** Returns false if nobody waits for this reply. */
    boolean onReply(Mad reply, UdpAddress from) {
        int id = reply.get(Field.SENDER_ID);
        Lookup lookup = pending.get(id);
        if (lookup == null || !from.hasHostOf(lookup.peer)) {
            return false;
        }
        pending.remove(id);
        lookup.exchange.stop();
        switch (reply.get(Field.SIDR_REP_STATUS)) {
            case LookupRequest.FOUND ->
                lookup.found.accept(new DatagramService(
                        lookup.service,
                        reply.get(Field.SIDR_REP_QUEUE_PAIR),
                        reply.get(Field.SIDR_REP_QUEUE_KEY),
                        reply.privateData()));
            case LookupRequest.NO_LISTENER -> lookup.failed.accept(Rejection.refused());
            default -> lookup.failed.accept(Failure.rejected(reply.privateData()));
        }
        return true;
    }

    private record Lookup(
            UdpAddress peer,
            InetSocketAddress service,
            Exchange exchange,
            Consumer<DatagramService> found,
            Consumer<Failure> failed) {}
}
