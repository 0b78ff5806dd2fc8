package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.IBV_QPS_ERR;
import static dev.verbena.rdmacore.Constants.IBV_QPS_INIT;
import static dev.verbena.rdmacore.Constants.IBV_QPS_RESET;
import static dev.verbena.rdmacore.Constants.IBV_QPS_RTR;
import static dev.verbena.rdmacore.Constants.IBV_QPS_RTS;
import static dev.verbena.rdmacore.Constants.IBV_QPS_SQD;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePairState;
import dev.verbena.QueuePairType;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.Verbs.Qp;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkQueue;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A queue pair of the adapter. All but posting and {@link #onTrouble} happens under the device's lock. */
final class NativeQueuePair implements QueuePairDriver {
    /** How long flushed work waits for the event that says why, which takes another way through the kernel. */
    private static final Duration REASON_WAIT = Duration.ofSeconds(1);

    final NativeDevice device;
    final NativeDomain domain;
    final Events events;
    final SendLane sends;
    final OwnWindows windows;
    final EarlyReceives early;

    private final boolean reliable;
    private final @Nullable ReceiveLane receives;
    private final @Nullable SharedReceives shared;
    private final NativeCompletionQueue receiveCompletions;
    private final List<WorkLane> lanes;
    private final InlineData inline;
    private final Map<InetAddress, Membership> groups = new HashMap<>(0);
    private final Ending ending = new Ending();

    private Handle handle;
    private volatile int number;
    private @Nullable Link link;
    private @Nullable InetSocketAddress peerByHand;
    private Runnable cancelWait = () -> {};
    private volatile CompletableFuture<Boolean> lastReceive = new CompletableFuture<>();
    private volatile boolean ended;
    private boolean closed;

    NativeQueuePair(NativeDomain domain, QueuePairSetup setup) throws CallFailed, RdmaException {
        this.domain = domain;
        device = domain.device;
        events = setup.events();
        reliable = setup.type() == QueuePairType.RELIABLE;
        shared = (SharedReceives) setup.sharedReceives();
        receiveCompletions = (NativeCompletionQueue) setup.receiveCompletions();
        inline = new InlineData(setup.sends().depth(), setup.inlineSize());
        sends = new SendLane(this, setup.sends(), (NativeCompletionQueue) setup.sendCompletions(), inline);
        WorkQueue own = setup.receives();
        receives = own == null ? null : new ReceiveLane(this, own, receiveCompletions);
        lanes = receives == null ? List.of(sends) : List.of(sends, receives);
        windows = new OwnWindows(this);
        early = new EarlyReceives(receiveCompletions);
        try {
            handle = create();
        } catch (CallFailed | RdmaException e) {
            inline.close();
            throw e;
        }
        begin();
    }

    private Handle create() throws CallFailed, RdmaException {
        if (sends.completions.hasOverrun() || receiveCompletions.hasOverrun()) {
            throw new RdmaException(Reason.OVERRUN, "the completion queue has overrun; create another");
        }
        Handle made = new Shape(domain, reliable, sends, receives, shared, receiveCompletions).create(inline);
        try {
            new States(device, made.address, reliable).initialise();
            return made;
        } catch (CallFailed e) {
            made.release();
            throw e;
        }
    }

    private void begin() {
        number = Qp.QP_NUM.get(handle.address);
        ended = false;
        ending.reset();
        lastReceive = new CompletableFuture<>();
        device.notices.queuePairs.put(handle.address, this);
        device.notices.keepLooking();
        lanes.forEach(lane -> lane.start(handle.address));
        if (shared != null) {
            shared.add(this);
        }
    }

    States states() {
        return new States(device, handle.address, reliable);
    }

    Handle handle() {
        return handle;
    }

    boolean hasEnded() {
        return ended;
    }

    boolean sharesReceives() {
        return shared != null;
    }

    boolean drawsFrom(long sharedQueue) {
        return shared != null && shared.handle.address == sharedQueue;
    }

    boolean reportsTo(NativeCompletionQueue queue) {
        return queue.equals(sends.completions) || queue.equals(receiveCompletions);
    }

    @Override
    public int number() {
        return number;
    }

    @Override
    public void flushSends() {
        sends.onDoorbell();
    }

    @Override
    public void flushReceives() {
        requireNonNull(receives).onDoorbell();
    }

    @Override
    public void connect(InetSocketAddress peer, ConnectParameters parameters) {
        device.locked(() -> {
            if (!ended) {
                new Connector(this, peer, parameters).start();
            }
        });
    }

    void attach(Link managing) {
        link = managing;
        early.hold();
    }

    /** A packet has come before the connection manager's last message. */
    void onTraffic() {
        if (link != null) {
            link.onTraffic();
        }
    }

    /** The driver did not take a request. Any thread. */
    void onRefused(int errno) {
        device.loop.execute(() -> {
            if (!ended) {
                // It may only be that the connection is over.
                boolean over = device.adapter.isIwarp() || states().hasFailed();
                onTrouble(
                        over
                                ? null
                                : new Failure(
                                        Reason.DEVICE_ERROR,
                                        "the driver refused a request: " + CallFailed.describe(Math.abs(errno))));
            }
        });
    }

    /** A request has failed, or was flushed if {@code failure} is null. Any thread. */
    void onTrouble(@Nullable Failure failure) {
        if (ending.note(failure)) {
            device.loop.execute(this::settle);
        }
    }

    private void settle() {
        if (ended || !ending.isNoted()) {
            return;
        }
        if (ending.cause() != null) {
            onEndedOutside(Outcomes.unexplained());
        } else {
            cancelWait.run();
            cancelWait = device.loop.schedule(REASON_WAIT, () -> onEndedOutside(Outcomes.unexplained()));
        }
    }

    /** Runs an action once the end has been reported. Any thread. */
    void afterEnd(Runnable action) {
        ending.then(action);
    }

    /** Ends for this reason, unless a completion has a more exact one. */
    void onEndedOutside(Failure failure) {
        if (!ended) {
            stop(failure.reason() == Reason.DISCONNECTED && ending.cause() == null);
            report(requireNonNullElse(ending.cause(), failure));
        }
    }

    void end(Failure failure) {
        if (!ended) {
            stop(failure.reason() == Reason.DISCONNECTED);
            report(failure);
        }
    }

    /** Stops the adapter, and takes what it has completed. */
    private void stop(boolean orderly) {
        ended = true;
        cancelWait.run();
        lanes.forEach(WorkLane::stop);
        try {
            // An iWARP adapter resets TCP when a queue pair enters ERR, and closes in order on SQD.
            boolean drains = orderly && device.adapter.isIwarpHardware() && link != null && link.established() != null;
            states().moveTo(drains ? IBV_QPS_SQD : IBV_QPS_ERR);
        } catch (CallFailed goneOrEndingAlready) {
            // It touches no memory any more.
            onLastReceive();
        }
        sends.completions.drain();
        sends.abandonReads();
        receiveCompletions.drain();
        early.release();
        if (link != null) {
            link.leave();
        }
    }

    /** The adapter will complete no more shared receives for this. */
    void onLastReceive() {
        lastReceive.complete(true);
    }

    /**
     * An adapter flushes the shared receive that it was filling some time after the end, and its driver discards that
     * completion with a reset or a close. Linux's software drivers and iWARP do not announce it. Called without the lock.
     */
    private void collectLastReceive() {
        if (shared != null && ended) {
            if (device.adapter.driver().isHardware() && !device.adapter.isIwarp()) {
                Manager.awaitBriefly(lastReceive);
            }
            receiveCompletions.drain();
        }
    }

    private void report(Failure failure) {
        events.onEnded(failure);
        lanes.forEach(WorkLane::flush);
        ending.finish();
        events.onFlushed();
    }

    @Override
    public void disconnect() {
        device.locked(() -> end(new Failure(Reason.DISCONNECTED, "this side disconnected")));
    }

    @Override
    public void modify(QueuePairState target, Attributes attributes) throws RdmaException {
        if (target == QueuePairState.ERROR) {
            device.locked(() -> end(new Failure(Reason.CLOSED, "this side moved the queue pair to the error state")));
            return;
        }
        if (target == QueuePairState.RESET) {
            collectLastReceive();
        }
        device.attempt("move a queue pair to " + target, () -> {
            switch (target) {
                case RESET -> reset();
                case INIT -> states().moveTo(IBV_QPS_INIT, attributes);
                case READY_TO_RECEIVE -> states().moveTo(IBV_QPS_RTR, attributes);
                default -> {
                    states().moveTo(IBV_QPS_RTS, attributes);
                    windows.onReady();
                }
            }
            peerByHand = attributes.get(Attribute.PEER_ADDRESS).orElse(peerByHand);
            return this;
        });
    }

    /** The adapter's queue pair goes on to INIT at once, since the core lets nothing be posted before it has too. */
    private void reset() throws CallFailed, RdmaException {
        lanes.forEach(WorkLane::stop);
        if (device.adapter.isIwarp()) {
            // There an error is final.
            sends.abandonReads();
            Handle fresh = create();
            var _ = retire();
            handle.release();
            handle = fresh;
        } else {
            states().moveTo(IBV_QPS_RESET);
            states().initialise();
            var _ = retire();
        }
        peerByHand = null;
        begin();
    }

    /** Returns when the connection manager has let go of the queue pair. */
    private CompletableFuture<?> retire() {
        lanes.forEach(WorkLane::retire);
        windows.retire();
        device.notices.queuePairs.remove(handle.address);
        if (shared != null) {
            shared.remove(this);
        }
        Link last = link;
        link = null;
        return last == null ? CompletableFuture.completedFuture(null) : last.close();
    }

    @Override
    public Attributes query() throws RdmaException {
        return device.attempt("query a queue pair", () -> {
            // The core holds no lock for a query, so a close may have come in between.
            if (closed) {
                throw new IllegalStateException("queue pair " + number + " is closed");
            }
            Attributes attributes = states().read();
            PeerInfo peer = link == null ? null : link.established();
            if (peer != null) {
                // Drivers differ in what they report of the depths.
                return attributes
                        .with(Attribute.PEER_ADDRESS, peer.address())
                        .with(Attribute.INBOUND_READS, peer.inboundReads())
                        .with(Attribute.OUTBOUND_READS, peer.outboundReads());
            }
            return peerByHand == null ? attributes : attributes.with(Attribute.PEER_ADDRESS, peerByHand);
        });
    }

    /** Joining can take long, and the core's caller holds no lock. */
    @Override
    public void setMulticast(InetAddress group, boolean attached) throws RdmaException {
        Membership joined = attached ? new Membership(device, group) : null;
        boolean kept = false;
        try {
            kept = device.attempt("change the groups of a queue pair", () -> {
                boolean joins = joined != null && !groups.containsKey(group) && !closed;
                if (joins) {
                    requireNonNull(joined)
                            .setAttached(device.libraries, handle.address, true)
                            .check();
                    groups.put(group, joined);
                } else if (joined == null) {
                    leave(groups.remove(group));
                }
                return joins;
            });
        } finally {
            if (joined != null && !kept) {
                joined.close();
            }
        }
    }

    private void leave(@Nullable Membership group) {
        if (group != null) {
            group.setAttached(device.libraries, handle.address, false);
            group.close();
        }
    }

    @Override
    public void close() {
        device.locked(() -> {
            closed = true;
            if (!ended) {
                stop(true);
                events.onEnded(new Failure(Reason.CLOSED, "the queue pair was closed"));
                ending.finish();
            }
        });
        collectLastReceive();
        CompletableFuture<?> released;
        device.lock.lock();
        try {
            groups.values().forEach(this::leave);
            groups.clear();
            released = retire();
        } finally {
            device.lock.unlock();
        }
        Manager.awaitBriefly(released);
        handle.release();
        inline.close();
    }
}
