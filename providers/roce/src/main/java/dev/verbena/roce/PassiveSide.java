package dev.verbena.roce;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.Origin;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.Counter;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.QueuePairDriver;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The side that accepts: holds a REQ until the application decides, then sends a REP and waits for the RTU. */
final class PassiveSide extends Association implements Service.Request {
    /** About 17 s, and so longer than a request waits by default. */
    private static final int MRA_TIMEOUT_CODE = 22;

    /** About 17 ms: a device that is not polled answers within 8. */
    private static final int ACK_DELAY_CODE = 12;

    private static final int FAILOVER_UNSUPPORTED = 1;

    /** About a minute. A peer must not choose to be waited for much longer. */
    private static final int LONGEST_ACK_TIMEOUT_CODE = 24;

    private final Mad request;
    private final Manager.Key requestKey;
    private final Service service;
    private final PeerInfo asking;
    private @Nullable PeerInfo agreed;

    /** Null unless the origin is pinned. */
    private @Nullable BooleanSupplier isOriginUnchanged;

    PassiveSide(RoceDevice device, UdpAddress peer, Mad request, Manager.Key key, Service service, PeerInfo asking) {
        super(device, peer, State.REQ_RECEIVED);
        this.request = request;
        this.requestKey = key;
        this.service = service;
        this.asking = asking;
        peerId = request.get(Field.SENDER_ID);
        manager.register(this);
        exchange.start(
                null, device.settings.handshakeLimit(), () -> turnAway("the application did not answer in time"));
    }

    @Override
    public PeerInfo peer() {
        return asking;
    }

    @Override
    public Origin origin() {
        return device.network().isSimulated()
                ? new Origin.Simulation()
                : new Origin.UdpSocket(
                        peer.socketAddress(), device.port.address().socketAddress());
    }

    @Override
    public boolean pinOrigin(BooleanSupplier isUnchanged) {
        if (!request.isFromVerbena() || request.get(Field.REQ_QUEUE_KEY) != Mad.MARK) {
            return false;
        }
        device.engine().locked(() -> isOriginUnchanged = isUnchanged);
        return isPending();
    }

    @Override
    public boolean isPending() {
        return state == State.REQ_RECEIVED;
    }

    @Override
    public void accept(QueuePairDriver driver, ConnectParameters parameters) {
        ReliableQueuePair own = (ReliableQueuePair) driver;
        device.engine().locked(() -> {
            if (!isPending()) {
                own.end(new Failure(Reason.CONNECTION_LOST, "the request has lapsed, or the peer gave up connecting"));
            } else if (own.hasEnded()) {
                reject(Rejection.NO_RESOURCES, new byte[0]);
            } else if (!manager.claim(this, queuePairOf(request, peer))) {
                reject(Rejection.STALE, new byte[0]);
                own.end(new Failure(Reason.CONNECTION_LOST, "the peer's queue pair was still in another connection"));
            } else {
                reply(own, parameters);
            }
        });
    }

    static Manager.Key queuePairOf(Mad request, UdpAddress peer) {
        return new Manager.Key(peer.host(), request.getLong(Field.REQ_GUID), request.get(Field.REQ_QUEUE_PAIR));
    }

    private void reply(ReliableQueuePair own, ConnectParameters parameters) {
        state = State.REP_SENT;
        service.forget(this);
        attach(own);
        int psn = manager.newPsn();
        own.expectedToken = isOriginUnchanged == null
                ? Token.NONE
                : Token.draw(device.network().random());
        int inbound = Math.min(parameters.inboundReads(), asking.inboundReads());
        int outbound = Math.min(parameters.outboundReads(), asking.outboundReads());
        agreed = new PeerInfo(asking.localAddress(), asking.address(), asking.privateData(), inbound, outbound);
        Path path = new Path(peer, request.get(Field.REQ_QUEUE_PAIR), Field.mtuOf(request.get(Field.REQ_MTU)));
        // A timeout that suits an adapter would not outlast a pause of this JVM.
        int ackTimeout = Math.max(
                Math.min(request.get(Field.REQ_ACK_TIMEOUT), LONGEST_ACK_TIMEOUT_CODE),
                device.settings.ackTimeoutCode());
        own.startReceiving(path, psn, inbound, NOT_READY_CODE);
        own.startSending(
                request.get(Field.REQ_PSN),
                outbound,
                new Patience(
                        ackTimeout,
                        request.get(Field.REQ_RETRIES),
                        request.get(Field.REQ_NOT_READY_RETRIES),
                        outlastsPauses(parameters)));
        exchange.start(
                compose(Mad.Type.REP, request.transaction())
                        .set(Field.REP_QUEUE_KEY, own.expectedToken)
                        .set(Field.REP_QUEUE_PAIR, own.number())
                        .set(Field.REP_PSN, psn)
                        .set(Field.REP_INBOUND_READS, inbound)
                        .set(Field.REP_OUTBOUND_READS, outbound)
                        .set(Field.REP_ACK_DELAY, ACK_DELAY_CODE)
                        .set(Field.REP_FAILOVER, FAILOVER_UNSUPPORTED)
                        .set(Field.REP_NOT_READY_RETRIES, parameters.notReadyRetries())
                        .set(Field.REP_SHARES_RECEIVES, own.sharesReceives ? 1 : 0)
                        .set(Field.REP_GUID, manager.guid)
                        .setPrivateData(parameters.privateData()),
                parameters.timeout(),
                () -> own.fail(Rejection.silence(peer, parameters.timeout()), null, Status.FLUSHED));
    }

    /** The REQ names the retry count of both sides. Other makers' programs have no default, and ask for the most instead. */
    private boolean outlastsPauses(ConnectParameters parameters) {
        boolean peerChose = request.isFromVerbena()
                ? (request.transaction() & Manager.DEFAULT_RETRIES) == 0
                : request.get(Field.REQ_RETRIES) < Patience.MOST_RETRIES;
        return !peerChose && !parameters.hasRetries() && !device.settings.hasAckTimeout();
    }

    @Override
    public void onRepeated() {
        if (state == State.REQ_RECEIVED) {
            manager.send(
                    peer,
                    compose(Mad.Type.MRA, request.transaction())
                            .set(Field.SUBJECT, Field.ABOUT_REQ)
                            .set(Field.MRA_TIMEOUT, MRA_TIMEOUT_CODE));
        } else if (state == State.REP_SENT) {
            exchange.sendNow();
        }
    }

    @Override
    void onHandshake(Mad message) {
        if (message.type == Mad.Type.RTU) {
            onTraffic();
        } else if (message.type == Mad.Type.REJ) {
            fail(Rejection.explain(message));
        } else if (message.type == Mad.Type.MRA && state == State.REP_SENT) {
            exchange.onMra(message);
        }
    }

    /** A request proves what an RTU would, and may overtake it. */
    @Override
    void onTraffic() {
        if (state != State.REP_SENT) {
            return;
        }
        ReliableQueuePair own = requireNonNull(queuePair);
        if (isOriginUnchanged != null && !isOriginUnchanged.getAsBoolean()) {
            // Whoever has the port now may have got a copy of the REP.
            own.fail(
                    new Failure(Reason.CONNECTION_LOST, "the socket that sent the request no longer has its port"),
                    null,
                    Status.FLUSHED);
            return;
        }
        state = State.ESTABLISHED;
        exchange.stop();
        own.onEstablished(requireNonNull(agreed));
    }

    @Override
    public void reject(byte[] privateData) {
        device.engine().locked(() -> {
            if (isPending()) {
                reject(Rejection.BY_APPLICATION, privateData);
            }
        });
    }

    @Override
    public void turnAway(String reason) {
        device.count(Counter.DROPPED_REQUESTS, 1);
        reject(Rejection.BY_APPLICATION, reason.getBytes(US_ASCII));
    }

    @Override
    void withdraw() {
        reject(Rejection.TIMEOUT, new byte[0]);
    }

    private void reject(int reason, byte[] privateData) {
        Mad rejection = Rejection.of(request, reason).set(Field.SENDER_ID, id).setPrivateData(privateData);
        if (state == State.REP_SENT) {
            // Linux looks a timeout up by the GUID.
            rejection
                    .set(Field.SUBJECT, Field.ABOUT_OTHER)
                    .set(Field.REJ_INFO_LENGTH, Long.BYTES)
                    .set(Field.REJ_GUID, manager.guid);
        }
        manager.send(peer, rejection);
        // A request that comes again shows that the reply, and so the GUID, never arrived.
        finish(
                state == State.REP_SENT
                        ? Rejection.of(request, Rejection.BY_APPLICATION).set(Field.SENDER_ID, id)
                        : rejection);
    }

    @Override
    void finish(@Nullable Mad rejection) {
        super.finish(rejection);
        service.forget(this);
        manager.services.onDone(requestKey, rejection);
    }
}
