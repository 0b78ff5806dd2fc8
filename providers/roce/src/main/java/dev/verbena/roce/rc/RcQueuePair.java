package dev.verbena.roce.rc;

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
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.RoceQueuePair;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.BthToken;
import dev.verbena.roce.wire.Packet;
import dev.verbena.roce.wire.TimeCodes;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkRequest;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/**
 * A Reliable Connection (RC) queue pair, connected by the CM or by {@code modify}. It has a {@link Responder} from the state
 * RTR on, and a {@link Requester} from RTS on. Guarded by the worker's lock, which {@link #connect} and {@link #query} take
 * themselves.
 */
public final class RcQueuePair extends RoceQueuePair {
    /** An application that sends this soon after a message has arrived is taken to be replying to it. */
    static final long PROMPT_NANOS = 50_000;

    public final boolean usesSrq;

    /** The {@link BthToken} that the peer must put in each packet. */
    public int expectedToken = BthToken.NONE;

    final AccessFlags accessFlags = new AccessFlags();

    private final Connector connector;
    private final KeepAlive keepAlive;
    private final WritePingPong pingPong;
    private @Nullable CmCallbacks cm;
    private @Nullable Responder responder;
    private @Nullable Requester requester;

    /** Whether it is in RTR by {@code modify}, and has had no packet. */
    private boolean awaitsFirstPacket;

    /**
     * Whether the last ACK could have been sent together with the application's reply. If so, the next ACK is delayed by one
     * poll iteration, which saves a system call.
     */
    private boolean repliesPromptly;

    private boolean mayDelayAck;
    private boolean ackDelayed;
    private long ackOwedAt;

    /** Whether a response has come since the last round of sending. */
    private boolean hasResponse;

    public RcQueuePair(PortDevice device, Connector connector, SoftDomain domain, int number, QueuePairSetup setup) {
        super(device, domain, number, setup);
        this.connector = connector;
        usesSrq = setup.receives() == null;
        keepAlive = new KeepAlive(this);
        pingPong = new WritePingPong(worker(), () -> shard.transmitScheduler.sendNow(this));
    }

    @Override
    public void connect(InetSocketAddress peer, ConnectParameters parameters) {
        worker().locked(() -> {
            try {
                if (!hasEnded()) {
                    device.countCall("rdma_connect");
                    connector.connect(this, peer, parameters);
                }
            } catch (RdmaException e) {
                end(e.failure());
            }
        });
    }

    public void attach(CmCallbacks callbacks) {
        cm = callbacks;
    }

    public void startResponder(ConnectionPath path, int psn, int readDepth, int minRnrTimer) {
        responder = new Responder(this, path, psn, readDepth, minRnrTimer);
    }

    public void startRequester(int psn, int readDepth, RetryConfig retryConfig) {
        requester = new Requester(this, requireNonNull(responder).path, psn, readDepth, retryConfig);
    }

    public void onEstablished(PeerInfo peer) {
        keepAlive.start();
        established(peer);
    }

    public boolean isConnectedTo(InetAddress host) {
        return responder != null && responder.path.address().host().equals(host);
    }

    @Override
    protected boolean accepts(Packet packet, UdpAddress from) {
        return responder != null
                && (expectedToken == BthToken.NONE ? packet.isInDefaultPartition() : packet.token() == expectedToken)
                && from.hasHostOf(responder.path.address())
                && packet.opcode().kind != BthOpcode.Kind.UD_SEND
                && !packet.isUc()
                && (requester != null || !packet.opcode().isResponse());
    }

    @Override
    protected void onPacket(Packet packet, Incoming datagram) {
        keepAlive.onPacket();
        if (packet.opcode().isResponse()) {
            hasResponse = true;
            requireNonNull(requester).onResponse(packet);
        } else {
            if (cm != null) {
                cm.onRequestPacket();
                if (hasEnded()) {
                    return;
                }
            } else if (awaitsFirstPacket) {
                awaitsFirstPacket = false;
                communicationEstablished();
            }
            mayDelayAck = packet.opcode().kind == BthOpcode.Kind.SEND && packet.opcode().isFirst;
            pingPong.onRequest(packet.opcode());
            requireNonNull(responder).onRequest(packet);
        }
        shard.transmitScheduler.schedule(this);
    }

    @Override
    protected void transmit() {
        if (mayDelayAck) {
            mayDelayAck = false;
            repliesPromptly = ackDelayed || worker().now() - ackOwedAt < PROMPT_NANOS;
        }
        pingPong.onPost();
        shard.transmitScheduler.onDoorbell(this);
    }

    @Override
    protected boolean send() {
        if (responder == null) {
            return false;
        }
        shard.transmitScheduler.switchTo(responder.path.address());
        boolean hasMore = responder.send();
        if (hasEnded()) {
            return false;
        }
        hasMore |= requester != null && requester.send();
        if (mayDelayAck && responder.owesPlainAck()) {
            ackOwedAt = worker().now();
            // If the ACK is still due after its delay, no reply has come.
            repliesPromptly &= !ackDelayed;
            ackDelayed = repliesPromptly && device.settings.delayAcks();
        } else {
            ackDelayed = false;
        }
        boolean isIdle = requester != null && requester.unackedPsn == requester.unsentPsn;
        if (hasResponse && isIdle) {
            pingPong.onAcknowledged();
        }
        hasResponse = false;
        if (ackDelayed) {
            shard.transmitScheduler.schedule(this);
        } else if (!(isIdle && responder.owesPlainAck() && device.settings.delayAcks() && pingPong.holdsAck())) {
            shard.transmitScheduler.scheduleAck(this);
        }
        return hasMore;
    }

    @Override
    protected void acknowledge() {
        if (responder != null && !hasEnded()) {
            responder.acknowledge();
        }
    }

    void probe() {
        ConnectionPath path = requireNonNull(responder).path;
        long psn = requireNonNull(requester).unackedPsn - 1;
        shard.packetWriter
                .putBth(BthOpcode.WRITE_ONLY, path.destQpn(), psn, 0)
                .putReth(0, 0, 0)
                .setAckReq();
        emit(path.address());
        shard.packetWriter.flush();
    }

    void checkPeerKnowsConnection() {
        if (cm != null) {
            cm.repeatRtu();
        }
    }

    /** An ICMP error quotes a packet for the peer. Anyone can forge one, so its PSN must be right too (RFC 5927, 4.1). */
    public void onPortUnreachable(int wirePsn) {
        if (requester != null && requester.retryConfig.toleratesPauses() && requester.isUnanswered(wirePsn)) {
            requester.onPortUnreachable();
        }
    }

    @Override
    public void fail(Failure failure, @Nullable WorkRequest failedRequest, Status status) {
        if (!hasEnded()) {
            disconnect(failure.reason());
            end(failure, failedRequest, status);
        }
    }

    @Override
    protected void stopTransport(boolean orderly) {
        disconnect(orderly ? Reason.DISCONNECTED : Reason.CONNECTION_LOST);
    }

    private void disconnect(Reason reason) {
        halt();
        if (cm != null) {
            cm.disconnect(reason, responder == null ? 0 : (int) responder.expectedPsn);
        }
        shard.packetWriter.flush();
    }

    /** The CM has ended the connection, or failed to make it. {@code peerExpectedPsn} comes from a Verbena peer's DREQ. */
    public void onDisconnected(Failure failure, OptionalInt peerExpectedPsn) {
        if (peerExpectedPsn.isPresent() && requester != null) {
            requester.onFinalAck(peerExpectedPsn.getAsInt());
        }
        halt();
        end(failure);
    }

    private void halt() {
        keepAlive.stop();
        pingPong.stop();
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
            cm = null;
            sentToken = BthToken.NONE;
            expectedToken = BthToken.NONE;
            responder = null;
            requester = null;
        } else if (target == QueuePairState.READY_TO_RECEIVE) {
            startResponder(
                    device.port.pathTo(shard, attributes),
                    required(attributes, Attribute.RECEIVE_PSN),
                    required(attributes, Attribute.INBOUND_READS),
                    0);
        } else if (target == QueuePairState.READY_TO_SEND && requester == null) {
            startRequester(
                    required(attributes, Attribute.SEND_PSN),
                    required(attributes, Attribute.OUTBOUND_READS),
                    RetryConfig.of(
                            required(attributes, Attribute.ACK_TIMEOUT),
                            required(attributes, Attribute.RETRIES),
                            required(attributes, Attribute.NOT_READY_RETRIES)));
        }
        awaitsFirstPacket = target == QueuePairState.READY_TO_RECEIVE;
        accessFlags.onTransition(target, attributes);
        attributes
                .get(Attribute.NOT_READY_DELAY)
                .ifPresent(delay -> requireNonNull(responder).minRnrTimer = TimeCodes.ofRnrTimer(delay));
    }

    private static <T> T required(Attributes attributes, Attribute<T> name) {
        return attributes.get(name).orElseThrow();
    }

    @Override
    public Attributes query() {
        return worker().call(() -> {
            Attributes all = accessFlags.query();
            if (responder != null) {
                all = all.with(Attribute.PEER_ADDRESS, responder.path.address().socketAddress())
                        .with(Attribute.PEER_QUEUE_PAIR, responder.path.destQpn())
                        .with(Attribute.PATH_MTU, responder.path.mtu())
                        .with(Attribute.RECEIVE_PSN, (int) responder.expectedPsn & Packet.MASK_24)
                        .with(Attribute.INBOUND_READS, responder.responderResources)
                        .with(
                                Attribute.NOT_READY_DELAY,
                                Duration.ofNanos(TimeCodes.rnrTimerNanos(responder.minRnrTimer)));
            }
            if (requester != null) {
                all = all.with(Attribute.SEND_PSN, (int) requester.unsentPsn & Packet.MASK_24)
                        .with(Attribute.OUTBOUND_READS, requester.initiatorDepth)
                        .with(Attribute.ACK_TIMEOUT, requester.retryConfig.ackTimeout())
                        .with(Attribute.RETRIES, requester.retryConfig.retryCount())
                        .with(Attribute.NOT_READY_RETRIES, requester.retryConfig.rnrRetry());
            }
            return all;
        });
    }

    /** How a queue pair asks the CM to connect it. */
    public interface Connector {
        /** Sends the REQ. Called under the worker's lock. */
        void connect(RcQueuePair queuePair, InetSocketAddress peer, ConnectParameters parameters) throws RdmaException;
    }
}
