package dev.verbena.roce.cm;

import static java.util.Objects.requireNonNull;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.rc.RcQueuePair;
import dev.verbena.roce.rc.RetryConfig;
import dev.verbena.roce.wire.BthToken;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.net.UdpAddress;
import java.net.InetSocketAddress;
import java.time.Duration;

/** The active side of a connection: sends the REQ, receives the REP, and confirms with an RTU. */
final class ActiveSide extends CmConnection {
    /** The local and remote CM response timeouts in the REQ: about a second. */
    private static final int CM_RESPONSE_TIMEOUT = 18;

    /** How often the peer should retransmit a CM message. */
    private static final int MAX_CM_RETRIES = 15;

    private static final int HOP_LIMIT = 64;

    /** How often a new REQ is sent after a REJ that can be cured: a stale connection, or too large an MTU. */
    private static final int MAX_RESTARTS = 4;

    private final int peerPort;
    private final int localPort;
    private final ConnectParameters parameters;
    private final int startingPsn;
    private final boolean offersToken;
    private long transactionId;
    private int mtu;
    private int restarts;
    private boolean mraReceived;

    ActiveSide(ConnectionManager manager, RcQueuePair qp, UdpAddress peer, int peerPort, ConnectParameters parameters)
            throws RdmaException {
        super(manager, qp.shard, peer, State.REQ_SENT);
        offersToken = peer.hasHostOf(device.port.address()) || device.owns(peer.host());
        this.peerPort = peerPort;
        this.parameters = parameters;
        localPort = parameters.serviceId().isPresent() ? 0 : manager.listeners.nextPort();
        startingPsn = manager.newPsn();
        mtu = device.port.mtu();
        attach(qp);
    }

    void start() {
        retransmitter.start(newReq(), parameters.timeout(), this::onExpiry);
    }

    private boolean toleratesPauses() {
        return !parameters.hasRetries() && !device.settings.hasAckTimeout();
    }

    private Mad newReq() {
        manager.register(this);
        transactionId = manager.newTransactionId() | (toleratesPauses() ? ConnectionManager.DEFAULT_RETRIES_FLAG : 0);
        // Finds the largest MTU that the local route accepts. Each copy of the REQ is sent with another probe, for the
        // listener.
        while (!manager.probes.send(shard, peer, transactionId, mtu)) {
            mtu /= 2;
        }
        RcQueuePair qp = requireNonNull(queuePair);
        UdpAddress local = device.port.address();
        return compose(Mad.Type.REQ, transactionId)
                .set(CmField.SERVICE_ID, parameters.serviceId().orElse(IpCmHeader.serviceId(peerPort, false)))
                .set(CmField.REQ_LOCAL_CA_GUID, manager.caGuid)
                .set(CmField.REQ_LOCAL_Q_KEY, offersToken ? Mad.VERBENA_MAGIC : 0)
                .set(CmField.REQ_LOCAL_QPN, qp.number())
                .set(CmField.REQ_RESPONDER_RESOURCES, parameters.inboundReads())
                .set(CmField.REQ_INITIATOR_DEPTH, parameters.outboundReads())
                .set(CmField.REQ_REMOTE_CM_RESPONSE_TIMEOUT, CM_RESPONSE_TIMEOUT)
                .set(CmField.REQ_STARTING_PSN, startingPsn)
                .set(CmField.REQ_LOCAL_CM_RESPONSE_TIMEOUT, CM_RESPONSE_TIMEOUT)
                .set(CmField.REQ_RETRY_COUNT, parameters.retries())
                .set(CmField.REQ_PARTITION_KEY, Packet.DEFAULT_P_KEY)
                .set(CmField.REQ_PATH_MTU, CmField.codeOfMtu(mtu))
                .set(CmField.REQ_RNR_RETRY_COUNT, parameters.notReadyRetries())
                .set(CmField.REQ_MAX_CM_RETRIES, MAX_CM_RETRIES)
                .set(CmField.REQ_SRQ, qp.usesSrq ? 1 : 0)
                .set(CmField.REQ_PRIMARY_PORT_LIDS, -1)
                .setGid(CmField.REQ_PRIMARY_LOCAL_PORT_GID, local)
                .setGid(CmField.REQ_PRIMARY_REMOTE_PORT_GID, peer)
                .set(CmField.REQ_PRIMARY_HOP_LIMIT, HOP_LIMIT)
                .set(CmField.REQ_PRIMARY_LOCAL_ACK_TIMEOUT, device.settings.ackTimeoutCode())
                .setPrivateData(IpCmHeader.wrap(parameters, local, localPort, peer));
    }

    @Override
    void onHandshake(Mad message) {
        if (state == State.ESTABLISHED) {
            if (message.type == Mad.Type.REP) {
                send(compose(Mad.Type.RTU, transactionId));
            }
        } else if (message.type == Mad.Type.REP) {
            onRep(message);
        } else if (message.type == Mad.Type.REJ) {
            onRej(message);
        } else if (message.type == Mad.Type.MRA) {
            mraReceived = true;
            retransmitter.onMra(message);
        }
    }

    private void onRep(Mad rep) {
        int remoteQpn = rep.get(CmField.REP_LOCAL_QPN);
        if (!manager.claim(
                this, new ConnectionManager.RemoteId(peer.host(), rep.getLong(CmField.REP_LOCAL_CA_GUID), remoteQpn))) {
            send(RejReason.newRej(rep, RejReason.STALE_CONNECTION));
            fail(new Failure(
                    Reason.CONNECTION_LOST, "the peer's queue pair was still in another connection; try again"));
            return;
        }
        remoteCommId = rep.get(CmField.LOCAL_COMM_ID);
        state = State.ESTABLISHED;
        retransmitter.stop();
        int responderResources = Math.min(parameters.inboundReads(), rep.get(CmField.REP_INITIATOR_DEPTH));
        int initiatorDepth = Math.min(parameters.outboundReads(), rep.get(CmField.REP_RESPONDER_RESOURCES));
        RcQueuePair qp = requireNonNull(queuePair);
        qp.sentToken = offersToken ? rep.get(CmField.REP_LOCAL_Q_KEY) : BthToken.NONE;
        // Each side's message gives the starting PSN that it expects to receive, and the RNR retry count for the other
        // side.
        qp.startResponder(new ConnectionPath(peer, remoteQpn, mtu), startingPsn, responderResources, MIN_RNR_TIMER);
        qp.startRequester(
                rep.get(CmField.REP_STARTING_PSN),
                initiatorDepth,
                new RetryConfig(
                        device.settings.ackTimeoutCode(),
                        parameters.retries(),
                        rep.get(CmField.REP_RNR_RETRY_COUNT),
                        toleratesPauses()));
        send(compose(Mad.Type.RTU, transactionId));
        qp.onEstablished(new PeerInfo(
                new InetSocketAddress(device.port.address().host(), localPort),
                new InetSocketAddress(peer.host(), peerPort),
                rep.privateData(),
                responderResources,
                initiatorDepth));
    }

    private void onRej(Mad rej) {
        int reason = rej.get(CmField.REJ_REASON);
        boolean lowersMtu = reason == RejReason.INVALID_MTU && mtu > CmField.mtuOf(1);
        if ((!lowersMtu && reason != RejReason.STALE_CONNECTION) || restarts++ == MAX_RESTARTS) {
            fail(RejReason.toFailure(rej));
            return;
        }
        if (lowersMtu) {
            int offered = rej.get(CmField.REJ_INFO_LENGTH) > 0 ? rej.get(CmField.REJ_ARI_MTU) : 0;
            mtu = offered > 0 ? Math.min(CmField.mtuOf(offered), mtu / 2) : mtu / 2;
        }
        // A peer that rejected the REQ as stale has ended its old connection by now.
        manager.forget(this);
        retransmitter.replace(newReq());
    }

    private void onExpiry() {
        Duration limit = parameters.timeout();
        String undecided = "the peer has the request, and did not decide within " + limit.toMillis()
                + " ms; check that its program accepts";
        Failure failure =
                mraReceived ? new Failure(Reason.UNREACHABLE, undecided) : RejReason.unanswered(device, peer, limit);
        requireNonNull(queuePair).fail(failure);
    }

    /** Sends a REJ. The remote communication ID is not known yet, so the CA GUID in the ARI tells the peer which REQ is meant. */
    @Override
    void abortHandshake() {
        send(compose(Mad.Type.REJ, transactionId)
                .set(CmField.MESSAGE_MRAED_OR_REJECTED, CmField.MESSAGE_OTHER)
                .set(CmField.REJ_REASON, RejReason.TIMEOUT)
                .set(CmField.REJ_INFO_LENGTH, Long.BYTES)
                .set(CmField.REJ_ARI_CA_GUID, manager.caGuid));
        finish(null);
    }
}
