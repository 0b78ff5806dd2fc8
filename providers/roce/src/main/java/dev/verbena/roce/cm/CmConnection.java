package dev.verbena.roce.cm;

import static java.util.Objects.requireNonNull;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.PortShard;
import dev.verbena.roce.rc.CmCallbacks;
import dev.verbena.roce.rc.RcQueuePair;
import dev.verbena.roce.rc.RetryConfig;
import dev.verbena.soft.LockedTask;
import dev.verbena.soft.net.UdpAddress;
import java.util.OptionalInt;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The CM's state machine for one connection. This class handles DREQ and DREP. {@link ActiveSide} and {@link PassiveSide} add
 * the handshake of REQ, REP and RTU.
 *
 * <p>Guarded by the lock of its {@link #shard}, which is its queue pair's. Other workers may call {@link #isFromPeer}, and reach
 * the rest by {@link #runOnWorker}.
 */
abstract class CmConnection implements CmCallbacks {
    /** The timer code in this side's RNR NAKs: 1.28 ms. Linux's CM gives its own queue pairs 655 ms. */
    static final int MIN_RNR_TIMER = 14;

    final PortDevice device;
    final ConnectionManager manager;
    final UdpAddress peer;
    MadRetransmitter retransmitter;
    volatile PortShard shard;

    /** The local and remote communication IDs. */
    int localCommId;

    int remoteCommId;

    /** Null until the remote QP is known. */
    ConnectionManager.@Nullable RemoteId remoteQp;

    volatile State state;

    /** The local QP. Null before it is attached, and once it has ended. */
    @Nullable
    RcQueuePair queuePair;

    private int localQpn;

    // Whether a DREQ or an ICMP error waits for the packets that came before it.
    private boolean dreqWaits;
    private boolean icmpWaits;

    CmConnection(ConnectionManager manager, PortShard shard, UdpAddress peer, State state) {
        this.manager = manager;
        device = manager.device;
        this.peer = peer;
        this.state = state;
        this.shard = shard;
        retransmitter = new MadRetransmitter(manager, shard, peer);
    }

    /** Gives the connection to another worker, with nothing to retransmit. The caller must then leave it alone. */
    final void moveTo(PortShard next) {
        retransmitter.stop();
        retransmitter = new MadRetransmitter(manager, next, peer);
        shard = next;
    }

    /** Runs an action under this connection's lock, now or soon, unless the connection has ended by then. Never waits for the lock. */
    final void runOnWorker(Runnable action) {
        PortShard owner = shard;
        Runnable checked = () -> {
            if (!owner.equals(shard)) {
                runOnWorker(action);
            } else if (state != State.ENDED) {
                action.run();
            }
        };
        if (device.workerCount() == 1) {
            owner.worker.runOrSubmit(checked);
        } else {
            // Even if this thread has the lock: it may be amid that worker's work, and forwarded packets go first.
            owner.worker.submit(new LockedTask(checked));
        }
    }

    /**
     * Runs an action after the packets that have arrived by now, and tells it whether all could be read. They may be in any worker's socket,
     * since the first packet of a batch steers the rest.
     */
    private void afterEarlierPackets(Consumer<Boolean> action) {
        if (device.workerCount() == 1 || queuePair == null) {
            action.accept(true);
        } else {
            device.drainSockets(allRead -> runOnWorker(() -> action.accept(allRead)));
        }
    }

    /** The kernel gives an ICMP error to any socket of the port. If the error is passed over, the next send brings it again. */
    final void onPortUnreachable(int wirePsn) {
        if (!icmpWaits) {
            icmpWaits = true;
            afterEarlierPackets(allRead -> {
                icmpWaits = false;
                if (allRead && !dreqWaits && queuePair != null) {
                    queuePair.onPortUnreachable(wirePsn);
                }
            });
        }
    }

    final void send(Mad message) {
        manager.send(shard, peer, message);
    }

    /** Handles a REP, RTU, MRA or REJ, which the two sides treat differently. */
    abstract void onHandshake(Mad message);

    /** Sends a REJ, because this side gives up before the connection is established. */
    abstract void abortHandshake();

    @Override
    public void onRequestPacket() {}

    final void attach(RcQueuePair qp) {
        queuePair = qp;
        localQpn = qp.number();
        qp.attach(this);
    }

    final Mad compose(Mad.Type type, long transactionId) {
        return new Mad(type, transactionId)
                .set(CmField.LOCAL_COMM_ID, localCommId)
                .set(CmField.REMOTE_COMM_ID, remoteCommId);
    }

    /** Returns whether a MAD has this connection's communication ID, and comes from its peer. */
    final boolean isFromPeer(Mad message, UdpAddress from) {
        return message.get(CmField.REMOTE_COMM_ID) == localCommId
                && from.hasHostOf(peer)
                && (state == State.REQ_SENT || message.get(CmField.LOCAL_COMM_ID) == remoteCommId);
    }

    final void onMessage(Mad message) {
        boolean connected = state == State.ESTABLISHED || state == State.REP_SENT;
        if (message.type == Mad.Type.DREQ) {
            if (message.get(CmField.DREQ_REMOTE_QPN) == localQpn
                    && (connected || state == State.DREQ_SENT)
                    && !dreqWaits) {
                dreqWaits = true;
                afterEarlierPackets(_ -> onDreq(message));
            }
        } else if (state == State.DREQ_SENT) {
            boolean isMra = message.type == Mad.Type.MRA
                    && message.get(CmField.MESSAGE_MRAED_OR_REJECTED) == CmField.MESSAGE_OTHER;
            if (isMra || message.type == Mad.Type.DREP || message.type == Mad.Type.REJ) {
                finish(null);
            }
        } else if (message.type == Mad.Type.REJ && state == State.ESTABLISHED) {
            fail(new Failure(
                    Reason.CONNECTION_LOST,
                    message.get(CmField.REJ_REASON) == RejReason.INVALID_COMM_ID
                            ? "the peer does not know this connection: it has restarted, or has given the connection up"
                            : "the peer gave up before it knew that it was connected"));
        } else {
            onHandshake(message);
        }
    }

    private void onDreq(Mad dreq) {
        // A DREQ proves that the peer was connected, even if its RTU was lost.
        onRequestPacket();
        if (state == State.ENDED) {
            return;
        }
        RcQueuePair ending = queuePair;
        finish(null);
        if (ending != null) {
            DreqPrivateData dreqData = DreqPrivateData.parse(dreq.privateData());
            ending.onDisconnected(
                    DreqPrivateData.toFailure(dreqData == null ? Reason.DISCONNECTED : dreqData.reason()),
                    dreqData == null ? OptionalInt.empty() : OptionalInt.of(dreqData.expectedPsn()));
        }
        send(dreq.reply(Mad.Type.DREP));
    }

    @Override
    public final void repeatRtu() {
        if (state == State.ESTABLISHED) {
            send(compose(Mad.Type.RTU, manager.newTransactionId()));
        }
    }

    @Override
    public final void disconnect(Reason reason, int expectedPsn) {
        queuePair = null;
        if (state == State.ESTABLISHED) {
            state = State.DREQ_SENT;
            manager.onDreqSent(this);
            int remoteQpn = requireNonNull(remoteQp).number();
            Mad dreq = compose(Mad.Type.DREQ, manager.newTransactionId())
                    .set(CmField.DREQ_REMOTE_QPN, remoteQpn)
                    .setPrivateData(new DreqPrivateData(reason, expectedPsn).toBytes());
            retransmitter.start(dreq, RetryConfig.PAUSE_LIMIT, () -> finish(null));
        } else if (state != State.DREQ_SENT && state != State.ENDED) {
            abortHandshake();
        }
    }

    /** Ends this connection as stale: a new REQ or REP has named its remote QP. */
    final void onStale() {
        if (queuePair != null) {
            queuePair.fail(new Failure(Reason.CONNECTION_LOST, "the peer has reused its queue pair"));
        }
    }

    /** Ends the connection and sends nothing to the peer. */
    final void fail(Failure failure) {
        RcQueuePair ending = queuePair;
        finish(null);
        if (ending != null) {
            ending.onDisconnected(failure, OptionalInt.empty());
        }
    }

    /** Forgets the connection. {@code rej} is the answer to any late duplicate of its REQ. */
    void finish(@Nullable Mad rej) {
        state = State.ENDED;
        queuePair = null;
        retransmitter.stop();
        manager.forget(this);
    }

    enum State {
        REQ_SENT,
        REQ_RCVD,
        REP_SENT,
        ESTABLISHED,
        DREQ_SENT,
        ENDED
    }
}
