package dev.verbena.roce.cm;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.Origin;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.rc.RcQueuePair;
import dev.verbena.roce.rc.RetryConfig;
import dev.verbena.roce.wire.BthToken;
import dev.verbena.soft.Counter;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.QueuePairDriver;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The passive side of a connection: holds a REQ until the application decides, then sends a REP and waits for the RTU.
 *
 * <p>The application may call from any thread. Its calls that change anything take the lock. The request starts on the
 * first worker, and moves to that of the queue pair which accepts it.
 */
final class PassiveSide extends CmConnection implements CmListener.Request {
    /** About 17 s, and so longer than a request waits by default. */
    private static final int MRA_SERVICE_TIMEOUT = 22;

    /** About 17 ms: a device that is not polled answers within 8. */
    private static final int TARGET_ACK_DELAY = 12;

    private static final int FAILOVER_UNSUPPORTED = 1;

    /** About a minute. A peer must not choose to be waited for much longer. */
    private static final int LONGEST_ACK_TIMEOUT_CODE = 24;

    private final Mad req;
    private final CmListener.Arrival arrival;
    private final PeerInfo requested;
    private @Nullable PeerInfo negotiated;

    /** Null unless the origin is pinned. */
    private @Nullable BooleanSupplier isOriginUnchanged;

    PassiveSide(ConnectionManager manager, CmListener.Arrival arrival) {
        super(manager, manager.device.firstShard(), arrival.peer(), State.REQ_RCVD);
        this.arrival = arrival;
        req = arrival.mad();
        requested = arrival.requested();
        remoteCommId = req.get(CmField.LOCAL_COMM_ID);
        manager.register(this);
        retransmitter.start(
                null,
                device.settings.handshakeLimit(),
                () -> rejectInternally("the application did not answer in time"));
    }

    @Override
    public PeerInfo peer() {
        return requested;
    }

    @Override
    public Attributes attributes() {
        return Attributes.of(Attribute.PEER_QUEUE_PAIR, req.get(CmField.REQ_LOCAL_QPN))
                .with(Attribute.RETRIES, req.get(CmField.REQ_RETRY_COUNT))
                .with(Attribute.NOT_READY_RETRIES, req.get(CmField.REQ_RNR_RETRY_COUNT));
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
        if (!req.isFromVerbena() || req.get(CmField.REQ_LOCAL_Q_KEY) != Mad.VERBENA_MAGIC) {
            return false;
        }
        device.firstWorker().locked(() -> isOriginUnchanged = isUnchanged);
        return isPending();
    }

    @Override
    public boolean isPending() {
        return state == State.REQ_RCVD;
    }

    @Override
    public void accept(QueuePairDriver driver, ConnectParameters parameters) {
        RcQueuePair qp = (RcQueuePair) driver;
        device.firstWorker().locked(() -> {
            arrival.listener().forget(this);
            moveTo(qp.shard);
        });
        qp.worker().locked(() -> {
            if (!isPending()) {
                qp.end(new Failure(Reason.CONNECTION_LOST, "the request has lapsed, or the peer gave up connecting"));
            } else if (qp.hasEnded()) {
                reject(RejReason.NO_RESOURCES, new byte[0]);
            } else if (!manager.claim(this, remoteQpOf(req, peer))) {
                reject(RejReason.STALE_CONNECTION, new byte[0]);
                qp.end(new Failure(Reason.CONNECTION_LOST, "the peer's queue pair was still in another connection"));
            } else {
                sendRep(qp, parameters);
            }
        });
    }

    static ConnectionManager.RemoteId remoteQpOf(Mad req, UdpAddress peer) {
        return new ConnectionManager.RemoteId(
                peer.host(), req.getLong(CmField.REQ_LOCAL_CA_GUID), req.get(CmField.REQ_LOCAL_QPN));
    }

    private void sendRep(RcQueuePair qp, ConnectParameters parameters) {
        state = State.REP_SENT;
        attach(qp);
        int startingPsn = manager.newPsn();
        qp.expectedToken = isOriginUnchanged == null
                ? BthToken.NONE
                : BthToken.generate(device.network().random());
        int responderResources = Math.min(parameters.inboundReads(), requested.inboundReads());
        int initiatorDepth = Math.min(parameters.outboundReads(), requested.outboundReads());
        negotiated = new PeerInfo(
                requested.localAddress(),
                requested.address(),
                requested.privateData(),
                responderResources,
                initiatorDepth);
        ConnectionPath path =
                new ConnectionPath(peer, req.get(CmField.REQ_LOCAL_QPN), CmField.mtuOf(req.get(CmField.REQ_PATH_MTU)));
        // A local ACK timeout that suits an adapter would not outlast a pause of this JVM.
        int ackTimeout = Math.max(
                Math.min(req.get(CmField.REQ_PRIMARY_LOCAL_ACK_TIMEOUT), LONGEST_ACK_TIMEOUT_CODE),
                device.settings.ackTimeoutCode());
        qp.startResponder(path, startingPsn, responderResources, MIN_RNR_TIMER);
        qp.startRequester(
                req.get(CmField.REQ_STARTING_PSN),
                initiatorDepth,
                new RetryConfig(
                        ackTimeout,
                        req.get(CmField.REQ_RETRY_COUNT),
                        req.get(CmField.REQ_RNR_RETRY_COUNT),
                        toleratesPauses(parameters)));
        retransmitter.start(
                compose(Mad.Type.REP, req.transactionId())
                        .set(CmField.REP_LOCAL_Q_KEY, qp.expectedToken)
                        .set(CmField.REP_LOCAL_QPN, qp.number())
                        .set(CmField.REP_STARTING_PSN, startingPsn)
                        .set(CmField.REP_RESPONDER_RESOURCES, responderResources)
                        .set(CmField.REP_INITIATOR_DEPTH, initiatorDepth)
                        .set(CmField.REP_TARGET_ACK_DELAY, TARGET_ACK_DELAY)
                        .set(CmField.REP_FAILOVER_ACCEPTED, FAILOVER_UNSUPPORTED)
                        .set(CmField.REP_RNR_RETRY_COUNT, parameters.notReadyRetries())
                        .set(CmField.REP_SRQ, qp.usesSrq ? 1 : 0)
                        .set(CmField.REP_LOCAL_CA_GUID, manager.caGuid)
                        .setPrivateData(parameters.privateData()),
                parameters.timeout(),
                () -> qp.fail(RejReason.timedOut(peer, parameters.timeout())));
    }

    /**
     * The REQ gives the retry count for both sides. Other implementations have no default count, so the maximum is taken as
     * one.
     */
    private boolean toleratesPauses(ConnectParameters parameters) {
        boolean peerChose = req.isFromVerbena()
                ? (req.transactionId() & ConnectionManager.DEFAULT_RETRIES_FLAG) == 0
                : req.get(CmField.REQ_RETRY_COUNT) < RetryConfig.MAX_RETRY_COUNT;
        return !peerChose && !parameters.hasRetries() && !device.settings.hasAckTimeout();
    }

    @Override
    public void onDuplicate() {
        runOnWorker(this::answerDuplicate);
    }

    private void answerDuplicate() {
        if (state == State.REQ_RCVD) {
            send(compose(Mad.Type.MRA, req.transactionId())
                    .set(CmField.MESSAGE_MRAED_OR_REJECTED, CmField.MESSAGE_REQ)
                    .set(CmField.MRA_SERVICE_TIMEOUT, MRA_SERVICE_TIMEOUT));
        } else if (state == State.REP_SENT) {
            retransmitter.sendNow();
        }
    }

    @Override
    void onHandshake(Mad message) {
        if (message.type == Mad.Type.RTU) {
            onRequestPacket();
        } else if (message.type == Mad.Type.REJ) {
            fail(RejReason.toFailure(message));
        } else if (message.type == Mad.Type.MRA && state == State.REP_SENT) {
            retransmitter.onMra(message);
        }
    }

    /** A request packet establishes the connection as the RTU does, and may overtake the RTU. */
    @Override
    public void onRequestPacket() {
        if (state != State.REP_SENT) {
            return;
        }
        RcQueuePair qp = requireNonNull(queuePair);
        if (isOriginUnchanged != null && !isOriginUnchanged.getAsBoolean()) {
            // The new owner of the UDP port may have received a copy of the REP, and so the token.
            qp.fail(new Failure(Reason.CONNECTION_LOST, "the socket that sent the request no longer has its port"));
            return;
        }
        state = State.ESTABLISHED;
        retransmitter.stop();
        qp.onEstablished(requireNonNull(negotiated));
    }

    @Override
    public void reject(byte[] privateData) {
        device.firstWorker().locked(() -> {
            if (isPending()) {
                reject(RejReason.CONSUMER_REJECT, privateData);
            }
        });
    }

    @Override
    public void rejectInternally(String reason) {
        device.count(Counter.DROPPED_REQUESTS, 1);
        reject(RejReason.CONSUMER_REJECT, reason.getBytes(US_ASCII));
    }

    @Override
    void abortHandshake() {
        reject(RejReason.TIMEOUT, new byte[0]);
    }

    private void reject(int reason, byte[] privateData) {
        Mad rej = RejReason.newRej(req, reason)
                .set(CmField.LOCAL_COMM_ID, localCommId)
                .setPrivateData(privateData);
        if (state == State.REP_SENT) {
            // Linux finds the connection of a timeout REJ by the CA GUID in its ARI.
            rej.set(CmField.MESSAGE_MRAED_OR_REJECTED, CmField.MESSAGE_OTHER)
                    .set(CmField.REJ_INFO_LENGTH, Long.BYTES)
                    .set(CmField.REJ_ARI_CA_GUID, manager.caGuid);
        }
        send(rej);
        // A duplicate REQ shows that the REP, and so the CA GUID, never arrived. It gets a REJ that needs no GUID.
        finish(
                state == State.REP_SENT
                        ? RejReason.newRej(req, RejReason.CONSUMER_REJECT).set(CmField.LOCAL_COMM_ID, localCommId)
                        : rej);
    }

    @Override
    void finish(@Nullable Mad rej) {
        super.finish(rej);
        device.firstWorker().runOrSubmit(() -> {
            arrival.listener().forget(this);
            manager.listeners.onDone(arrival.key(), rej);
        });
    }
}
