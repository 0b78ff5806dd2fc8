package dev.verbena.roce;

import static java.util.Objects.requireNonNull;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.net.UdpAddress;
import org.jspecify.annotations.Nullable;

/** One connection as the connection manager sees it. Here is how it ends; each side adds how it begins. */
abstract class Association {
    /** 1.28 ms. Linux's connection manager gives its own queue pairs 655 ms. */
    static final int NOT_READY_CODE = 14;

    final RoceDevice device;
    final Manager manager;
    final UdpAddress peer;
    final Exchange exchange;

    /** The communication IDs. */
    int id;

    int peerId;

    /** The peer's queue pair, once it is known. */
    Manager.@Nullable Key peerQueuePair;

    volatile State state;

    /** Null until there is one, and once it has ended. */
    @Nullable
    ReliableQueuePair queuePair;

    private int ownNumber;

    Association(RoceDevice device, UdpAddress peer, State state) {
        this.device = device;
        this.manager = device.manager;
        this.peer = peer;
        this.state = state;
        exchange = new Exchange(device, peer);
    }

    /** Takes a message that only one side expects. */
    abstract void onHandshake(Mad message);

    /** Tells the peer that this side gives up before the connection is established. */
    abstract void withdraw();

    /** A request has come from the peer's queue pair. */
    void onTraffic() {}

    final void attach(ReliableQueuePair own) {
        queuePair = own;
        ownNumber = own.number();
        own.attach(this);
    }

    final Mad compose(Mad.Type type, long transaction) {
        return new Mad(type, transaction).set(Field.SENDER_ID, id).set(Field.RECEIVER_ID, peerId);
    }

    /** Returns whether a message that names this association comes from its peer. */
    final boolean isFromPeer(Mad message, UdpAddress from) {
        return from.hasHostOf(peer) && (state == State.REQ_SENT || message.get(Field.SENDER_ID) == peerId);
    }

    final void onMessage(Mad message) {
        boolean connected = state == State.ESTABLISHED || state == State.REP_SENT;
        if (message.type == Mad.Type.DREQ) {
            if (message.get(Field.DREQ_QUEUE_PAIR) == ownNumber && (connected || state == State.DREQ_SENT)) {
                onDisconnect(message);
            }
        } else if (state == State.DREQ_SENT) {
            boolean heard = message.type == Mad.Type.MRA && message.get(Field.SUBJECT) == Field.ABOUT_OTHER;
            if (heard || message.type == Mad.Type.DREP || message.type == Mad.Type.REJ) {
                finish(null);
            }
        } else if (message.type == Mad.Type.REJ && state == State.ESTABLISHED) {
            fail(new Failure(
                    Reason.CONNECTION_LOST,
                    message.get(Field.REJ_REASON) == Rejection.UNKNOWN_COMMUNICATION
                            ? "the peer does not know this connection: it has restarted, or has given the connection up"
                            : "the peer gave up before it knew that it was connected"));
        } else {
            onHandshake(message);
        }
    }

    private void onDisconnect(Mad request) {
        // Only a peer that is connected disconnects, even if its RTU was lost.
        onTraffic();
        if (state == State.ENDED) {
            return;
        }
        ReliableQueuePair ending = queuePair;
        finish(null);
        if (ending != null) {
            Farewell farewell = Farewell.parse(request.privateData());
            ending.onParted(Farewell.explain(farewell), farewell);
        }
        manager.send(peer, request.reply(Mad.Type.DREP));
    }

    /**
     * Asks a silent peer whether it still has this connection, since a restarted device drops its packets without a word. One that
     * has it ignores a repeated RTU, and a Verbena device that lacks it answers with a REJ.
     */
    final void repeatReadyToUse() {
        if (state == State.ESTABLISHED) {
            manager.send(peer, compose(Mad.Type.RTU, manager.newTransaction()));
        }
    }

    /** The queue pair is ending. */
    final void leave(Farewell farewell) {
        queuePair = null;
        if (state == State.ESTABLISHED) {
            state = State.DREQ_SENT;
            manager.onParting(this);
            exchange.start(
                    compose(Mad.Type.DREQ, manager.newTransaction())
                            .set(
                                    Field.DREQ_QUEUE_PAIR,
                                    requireNonNull(peerQueuePair).number())
                            .setPrivateData(farewell.toBytes()),
                    Patience.PAUSE_LIMIT,
                    () -> finish(null));
        } else if (state != State.DREQ_SENT && state != State.ENDED) {
            withdraw();
        }
    }

    /** The peer's queue pair has turned up in another connection. */
    final void onStale() {
        requireNonNull(queuePair)
                .fail(new Failure(Reason.CONNECTION_LOST, "the peer has reused its queue pair"), null, Status.FLUSHED);
    }

    /** Ends without a word to the peer. */
    final void fail(Failure failure) {
        ReliableQueuePair ending = queuePair;
        finish(null);
        if (ending != null) {
            ending.onParted(failure, null);
        }
    }

    /** Forgets the connection. {@code rejection} is what a late copy of its request gets. */
    void finish(@Nullable Mad rejection) {
        state = State.ENDED;
        queuePair = null;
        exchange.stop();
        manager.forget(this);
    }

    enum State {
        REQ_SENT,
        REQ_RECEIVED,
        REP_SENT,
        ESTABLISHED,
        DREQ_SENT,
        ENDED
    }
}
