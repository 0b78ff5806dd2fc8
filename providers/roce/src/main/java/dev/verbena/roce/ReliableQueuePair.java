package dev.verbena.roce;

import static java.util.Objects.requireNonNull;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkRequest;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A reliable queue pair, connected by hand or by an {@link Association}. */
final class ReliableQueuePair extends RoceQueuePair {
    /** An application that sends this soon after a message has come is taken to be answering it. */
    private static final long PROMPT_NANOS = 50_000;

    final boolean sharesReceives;

    /** What the peer must put in each packet. */
    int expectedToken = Token.NONE;

    private final KeepAlive keepAlive;
    private final Timer lateAck;
    private @Nullable Association association;
    private @Nullable Responder responder;
    private @Nullable Requester requester;

    /** Whether the last ACK could have left with an answer. Then the next waits for one turn, which saves a system call. */
    private boolean answersPromptly;

    private boolean mayDelayAck;
    private long ackOwedAt;

    ReliableQueuePair(RoceDevice device, SoftDomain domain, int number, QueuePairSetup setup) {
        super(device, domain, number, setup);
        sharesReceives = setup.receives() == null;
        keepAlive = new KeepAlive(device.engine(), this::probe, failure -> fail(failure, null, Status.FLUSHED));
        lateAck = device.engine().newTimer(() -> {
            answersPromptly = false;
            device.rota.run(this);
        });
    }

    @Override
    public void connect(InetSocketAddress peer, ConnectParameters parameters) {
        device.engine().locked(() -> {
            try {
                if (!hasEnded()) {
                    new ActiveSide(device, this, device.port.reach(peer.getAddress()), peer.getPort(), parameters)
                            .start();
                }
            } catch (RdmaException e) {
                end(e.failure());
            }
        });
    }

    void attach(Association managing) {
        association = managing;
    }

    void startReceiving(Path path, int psn, int readDepth, int notReadyCode) {
        responder = new Responder(this, path, psn, readDepth, notReadyCode);
    }

    void startSending(int psn, int readDepth, Patience patience) {
        requester = new Requester(this, requireNonNull(responder).path, psn, readDepth, patience);
    }

    void onEstablished(PeerInfo peer) {
        keepAlive.start();
        established(peer);
    }

    boolean leadsTo(InetAddress host) {
        return responder != null && responder.path.address().host().equals(host);
    }

    @Override
    boolean accepts(Packet packet, UdpAddress from) {
        return responder != null
                && (expectedToken == Token.NONE ? packet.isInDefaultPartition() : packet.token() == expectedToken)
                && from.hasHostOf(responder.path.address())
                && packet.operation().kind != Operation.Kind.DATAGRAM
                && (requester != null || !packet.operation().isResponse());
    }

    @Override
    void onPacket(Packet packet, Incoming datagram) {
        keepAlive.onHeard();
        if (packet.operation().isResponse()) {
            requireNonNull(requester).onResponse(packet);
        } else {
            if (association != null) {
                association.onTraffic();
                if (hasEnded()) {
                    return;
                }
            }
            mayDelayAck = packet.operation().kind == Operation.Kind.SEND && packet.operation().starts;
            requireNonNull(responder).onRequest(packet);
        }
        device.rota.add(this);
    }

    @Override
    protected void transmit() {
        if (mayDelayAck) {
            mayDelayAck = false;
            answersPromptly = lateAck.isRunning() || device.engine().now() - ackOwedAt < PROMPT_NANOS;
        }
        device.rota.run(this);
    }

    @Override
    boolean send() {
        if (responder == null) {
            return false;
        }
        boolean hasMore = responder.send();
        if (hasEnded()) {
            return false;
        }
        hasMore |= requester != null && requester.send();
        if (mayDelayAck && responder.owesPlainAck()) {
            ackOwedAt = device.engine().now();
            if (answersPromptly) {
                lateAck.startBy(ackOwedAt);
                return hasMore;
            }
        }
        lateAck.cancel();
        responder.acknowledge();
        return hasMore;
    }

    private void probe() {
        Path path = requireNonNull(responder).path;
        device.emitter
                .start(
                        Operation.WRITE_ONLY,
                        path.queuePair(),
                        requireNonNull(requester).oldestPsn() - 1,
                        0)
                .putRange(0, 0, 0)
                .askForAck();
        emit(path.address());
        device.emitter.flush();
        if (keepAlive.isRepeating()) {
            checkPeerKnowsConnection();
        }
    }

    void checkPeerKnowsConnection() {
        if (association != null) {
            association.repeatReadyToUse();
        }
    }

    /** An ICMP error quotes a packet for the peer. Anyone can forge one, so its PSN must be right too (RFC 5927, 4.1). */
    void onPortUnreachable(int wirePsn) {
        if (requester != null && requester.patience.outlastsPauses() && requester.isUnanswered(wirePsn)) {
            requester.onPortUnreachable();
        }
    }

    @Override
    void fail(Failure failure, @Nullable WorkRequest culprit, Status status) {
        if (!hasEnded()) {
            leave(failure.reason());
            end(failure, culprit, status);
        }
    }

    @Override
    protected void stopTransport(boolean orderly) {
        leave(orderly ? Reason.DISCONNECTED : Reason.CONNECTION_LOST);
    }

    private void leave(Reason reason) {
        halt();
        if (association != null) {
            association.leave(new Farewell(reason, responder == null ? 0 : (int) responder.expectedPsn()));
        }
        device.emitter.flush();
    }

    /** The connection manager has ended the connection, or failed to make it. */
    void onParted(Failure failure, @Nullable Farewell farewell) {
        if (farewell != null && requester != null) {
            requester.onLastWord(farewell.expectedPsn());
        }
        halt();
        end(failure);
    }

    private void halt() {
        keepAlive.stop();
        lateAck.cancel();
        if (responder != null) {
            responder.acknowledge();
            responder.stop();
        }
        if (requester != null) {
            requester.stop();
        }
    }

    @Override
    protected void transition(QueuePairState target, Attributes attributes) throws RdmaException {
        if (target == QueuePairState.RESET) {
            association = null;
            sentToken = Token.NONE;
            expectedToken = Token.NONE;
            responder = null;
            requester = null;
        } else if (target == QueuePairState.READY_TO_RECEIVE) {
            startReceiving(
                    device.port.pathTo(
                            required(attributes, Attribute.PEER_ADDRESS),
                            required(attributes, Attribute.PEER_QUEUE_PAIR),
                            required(attributes, Attribute.PATH_MTU)),
                    required(attributes, Attribute.RECEIVE_PSN),
                    required(attributes, Attribute.INBOUND_READS),
                    0);
        } else if (target == QueuePairState.READY_TO_SEND && requester == null) {
            startSending(
                    required(attributes, Attribute.SEND_PSN),
                    required(attributes, Attribute.OUTBOUND_READS),
                    new Patience(
                            TimeCodes.ofTimeout(required(attributes, Attribute.ACK_TIMEOUT)),
                            required(attributes, Attribute.RETRIES),
                            required(attributes, Attribute.NOT_READY_RETRIES),
                            false));
        }
        attributes
                .get(Attribute.NOT_READY_DELAY)
                .ifPresent(delay -> requireNonNull(responder).notReadyCode = TimeCodes.ofNotReady(delay));
    }

    private static <T> T required(Attributes attributes, Attribute<T> name) {
        return attributes.get(name).orElseThrow();
    }

    @Override
    public Attributes query() {
        device.engine().lock();
        try {
            Attributes all = Attributes.none();
            if (responder != null) {
                all = all.with(Attribute.PEER_ADDRESS, responder.path.address().socketAddress())
                        .with(Attribute.PEER_QUEUE_PAIR, responder.path.queuePair())
                        .with(Attribute.PATH_MTU, responder.path.mtu())
                        .with(Attribute.RECEIVE_PSN, (int) responder.expectedPsn() & Packet.MASK_24)
                        .with(Attribute.INBOUND_READS, responder.readDepth)
                        .with(
                                Attribute.NOT_READY_DELAY,
                                Duration.ofNanos(TimeCodes.notReadyNanos(responder.notReadyCode)));
            }
            if (requester != null) {
                all = all.with(Attribute.SEND_PSN, (int) requester.nextPsn() & Packet.MASK_24)
                        .with(Attribute.OUTBOUND_READS, requester.readDepth)
                        .with(Attribute.ACK_TIMEOUT, Duration.ofNanos(requester.patience.ackTimeoutNanos()))
                        .with(Attribute.RETRIES, requester.patience.retries())
                        .with(Attribute.NOT_READY_RETRIES, requester.patience.notReadyRetries());
            }
            return all;
        } finally {
            device.engine().unlock();
        }
    }
}
