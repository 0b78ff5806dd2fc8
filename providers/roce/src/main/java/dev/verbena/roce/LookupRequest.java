package dev.verbena.roce;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.ConnectParameters;
import dev.verbena.PeerInfo;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.QueuePairDriver;

/** A peer's SIDR REQ, held until the application names a datagram queue pair or refuses. */
final class LookupRequest implements Service.Request {
    static final int FOUND = 0;
    static final int NO_LISTENER = 1;
    static final int REJECTED = 2;

    private final RoceDevice device;
    private final UdpAddress peer;
    private final Mad request;
    private final Manager.Key key;
    private final Service service;
    private final PeerInfo asking;
    private final Timer expiry;
    private volatile boolean pending = true;

    LookupRequest(RoceDevice device, UdpAddress peer, Mad request, Manager.Key key, Service service, PeerInfo asking) {
        this.device = device;
        this.peer = peer;
        this.request = request;
        this.key = key;
        this.service = service;
        this.asking = asking;
        expiry = device.engine().newTimer(() -> turnAway("the application did not answer in time"));
        expiry.start(device.settings.handshakeLimit());
    }

    static Mad reply(Mad request, int status) {
        return new Mad(Mad.Type.SIDR_REP, request.transaction())
                .set(Field.SENDER_ID, request.get(Field.SENDER_ID))
                .set(Field.SIDR_REP_STATUS, status)
                .set(Field.SIDR_REP_SERVICE_ID, request.getLong(Field.SERVICE_ID));
    }

    @Override
    public PeerInfo peer() {
        return asking;
    }

    @Override
    public boolean isPending() {
        return pending;
    }

    @Override
    public void answer(QueuePairDriver queuePair, byte[] privateData) {
        device.engine()
                .locked(() -> send(reply(request, FOUND)
                        .set(Field.SIDR_REP_QUEUE_PAIR, queuePair.number())
                        .set(Field.SIDR_REP_QUEUE_KEY, ((DatagramQueuePair) queuePair).queueKey())
                        .setPrivateData(privateData)));
    }

    @Override
    public void reject(byte[] privateData) {
        device.engine().locked(() -> send(reply(request, REJECTED).setPrivateData(privateData)));
    }

    @Override
    public void turnAway(String reason) {
        device.count(Counter.DROPPED_REQUESTS, 1);
        reject(reason.getBytes(US_ASCII));
    }

    private void send(Mad reply) {
        if (pending) {
            pending = false;
            expiry.cancel();
            service.forget(this);
            device.manager.send(peer, reply);
            device.manager.services.onDone(key, reply);
        }
    }

    @Override
    public void onRepeated() {
        // SIDR has no MRA.
    }

    @Override
    public void accept(QueuePairDriver queuePair, ConnectParameters parameters) {
        throw new AssertionError("the core only answers a look-up");
    }
}
