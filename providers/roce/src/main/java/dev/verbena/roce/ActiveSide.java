package dev.verbena.roce;

import static java.util.Objects.requireNonNull;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.net.UdpAddress;
import java.net.InetSocketAddress;
import java.time.Duration;

/** The side that connects: sends a REQ, takes the REP, and confirms with an RTU. */
final class ActiveSide extends Association {
    /** How long each side may take to answer, which is about a second, and how often a peer should send again. */
    private static final int TIMEOUT_CODE = 18;

    private static final int RETRIES = 15;
    private static final int HOP_LIMIT = 64;

    /** After a REJ that the next request may not get. */
    private static final int MAX_FRESH_STARTS = 4;

    private final int peerPort;
    private final int ownPort;
    private final ConnectParameters parameters;
    private final int psn;
    private final boolean offersToken;
    private long transaction;
    private int mtu;
    private int freshStarts;
    private boolean heard;

    ActiveSide(RoceDevice device, ReliableQueuePair own, UdpAddress peer, int peerPort, ConnectParameters parameters)
            throws RdmaException {
        super(device, peer, State.REQ_SENT);
        offersToken = peer.hasHostOf(device.port.address()) || device.owns(peer.host());
        this.peerPort = peerPort;
        this.parameters = parameters;
        ownPort = parameters.serviceId().isPresent() ? 0 : manager.services.nextPort();
        psn = manager.newPsn();
        mtu = device.port.mtu();
        attach(own);
    }

    void start() {
        exchange.start(newRequest(), parameters.timeout(), this::onExpiry);
    }

    private boolean outlastsPauses() {
        return !parameters.hasRetries() && !device.settings.hasAckTimeout();
    }

    private Mad newRequest() {
        manager.register(this);
        transaction = manager.newTransaction() | (outlastsPauses() ? Manager.DEFAULT_RETRIES : 0);
        // This finds what the local route refuses. Each copy of the REQ brings another probe, for the listener.
        while (!manager.probes.send(peer, transaction, mtu)) {
            mtu /= 2;
        }
        ReliableQueuePair own = requireNonNull(queuePair);
        UdpAddress local = device.port.address();
        return compose(Mad.Type.REQ, transaction)
                .set(Field.SERVICE_ID, parameters.serviceId().orElse(ServiceAddress.serviceId(peerPort, false)))
                .set(Field.REQ_GUID, manager.guid)
                .set(Field.REQ_QUEUE_KEY, offersToken ? Mad.MARK : 0)
                .set(Field.REQ_QUEUE_PAIR, own.number())
                .set(Field.REQ_INBOUND_READS, parameters.inboundReads())
                .set(Field.REQ_OUTBOUND_READS, parameters.outboundReads())
                .set(Field.REQ_RECEIVER_TIMEOUT, TIMEOUT_CODE)
                .set(Field.REQ_PSN, psn)
                .set(Field.REQ_SENDER_TIMEOUT, TIMEOUT_CODE)
                .set(Field.REQ_RETRIES, parameters.retries())
                .set(Field.REQ_PARTITION, Packet.DEFAULT_PARTITION)
                .set(Field.REQ_MTU, Field.codeOfMtu(mtu))
                .set(Field.REQ_NOT_READY_RETRIES, parameters.notReadyRetries())
                .set(Field.REQ_CM_RETRIES, RETRIES)
                .set(Field.REQ_SHARES_RECEIVES, own.sharesReceives ? 1 : 0)
                .set(Field.REQ_LIDS, -1)
                .setGid(Field.REQ_SENDER_GID, local)
                .setGid(Field.REQ_RECEIVER_GID, peer)
                .set(Field.REQ_HOP_LIMIT, HOP_LIMIT)
                .set(Field.REQ_ACK_TIMEOUT, device.settings.ackTimeoutCode())
                .setPrivateData(ServiceAddress.wrap(parameters, local, ownPort, peer));
    }

    @Override
    void onHandshake(Mad message) {
        if (state == State.ESTABLISHED) {
            if (message.type == Mad.Type.REP) {
                manager.send(peer, compose(Mad.Type.RTU, transaction));
            }
        } else if (message.type == Mad.Type.REP) {
            onReply(message);
        } else if (message.type == Mad.Type.REJ) {
            onRejection(message);
        } else if (message.type == Mad.Type.MRA) {
            heard = true;
            exchange.onMra(message);
        }
    }

    private void onReply(Mad reply) {
        int number = reply.get(Field.REP_QUEUE_PAIR);
        if (!manager.claim(this, new Manager.Key(peer.host(), reply.getLong(Field.REP_GUID), number))) {
            Mad stale = Rejection.of(reply, Rejection.STALE);
            manager.send(peer, stale);
            fail(new Failure(
                    Reason.CONNECTION_LOST, "the peer's queue pair was still in another connection; try again"));
            return;
        }
        state = State.ESTABLISHED;
        peerId = reply.get(Field.SENDER_ID);
        exchange.stop();
        int inbound = Math.min(parameters.inboundReads(), reply.get(Field.REP_OUTBOUND_READS));
        int outbound = Math.min(parameters.outboundReads(), reply.get(Field.REP_INBOUND_READS));
        ReliableQueuePair own = requireNonNull(queuePair);
        own.sentToken = offersToken ? reply.get(Field.REP_QUEUE_KEY) : Token.NONE;
        // Each side names the PSN that it expects, and how often the other is to try when it has no receive.
        own.startReceiving(new Path(peer, number, mtu), psn, inbound, NOT_READY_CODE);
        own.startSending(
                reply.get(Field.REP_PSN),
                outbound,
                new Patience(
                        device.settings.ackTimeoutCode(),
                        parameters.retries(),
                        reply.get(Field.REP_NOT_READY_RETRIES),
                        outlastsPauses()));
        manager.send(peer, compose(Mad.Type.RTU, transaction));
        own.onEstablished(new PeerInfo(
                new InetSocketAddress(device.port.address().host(), ownPort),
                new InetSocketAddress(peer.host(), peerPort),
                reply.privateData(),
                inbound,
                outbound));
    }

    private void onRejection(Mad rejection) {
        int reason = rejection.get(Field.REJ_REASON);
        boolean lowersMtu = reason == Rejection.WRONG_MTU && mtu > Field.mtuOf(1);
        if ((!lowersMtu && reason != Rejection.STALE) || freshStarts++ == MAX_FRESH_STARTS) {
            fail(Rejection.explain(rejection));
            return;
        }
        if (lowersMtu) {
            int offered = rejection.get(Field.REJ_INFO_LENGTH) > 0 ? rejection.get(Field.REJ_MTU) : 0;
            mtu = offered > 0 ? Math.min(Field.mtuOf(offered), mtu / 2) : mtu / 2;
        }
        // A peer that called the connection stale has ended the old one by now.
        manager.forget(this);
        exchange.replace(newRequest());
    }

    private void onExpiry() {
        ReliableQueuePair own = requireNonNull(queuePair);
        Duration limit = parameters.timeout();
        own.fail(
                heard
                        ? new Failure(
                                Reason.UNREACHABLE,
                                "the peer has the request, and did not decide within " + limit.toMillis()
                                        + " ms; check that its program accepts")
                        : Rejection.unanswered(device, peer, limit),
                null,
                Status.FLUSHED);
    }

    /** Without the peer's communication ID, the GUID tells it which request is meant. */
    @Override
    void withdraw() {
        manager.send(
                peer,
                compose(Mad.Type.REJ, transaction)
                        .set(Field.SUBJECT, Field.ABOUT_OTHER)
                        .set(Field.REJ_REASON, Rejection.TIMEOUT)
                        .set(Field.REJ_INFO_LENGTH, Long.BYTES)
                        .set(Field.REJ_GUID, manager.guid));
        finish(null);
    }
}
