package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.internal.Checks;
import dev.verbena.internal.Log;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.QueuePairSetup;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One end of an RDMA conversation: a send queue, a receive queue and their state. Thread-safe, but each of its queues
 * has one owner at a time.
 *
 * <p>Closing disconnects it, revokes the grants made for it, and frees the regions of its outstanding work without
 * reporting that work. To see every completion, {@link #disconnect} and poll first.
 */
public final class QueuePair extends Resource {
    final QueuePairDriver driver;
    final QueuePairStateMachine stateMachine;
    final CompletionCounters completionCounters = new CompletionCounters();

    private final Worker worker;
    private final ProtectionDomain domain;
    private final QueuePairType type;
    private final RequestRing sendRing;
    private final @Nullable RequestRing receiveRing;
    private final SendQueue sendQueue;
    private final @Nullable ReceiveQueue receiveQueue;
    /** Null without {@link Isolation}. */
    private final @Nullable RegistrationCache borrowed;

    private volatile @Nullable Object attachment;

    QueuePair(ProtectionDomain domain, QueuePairOptions options) throws RdmaException {
        super(domain.device, domain, options.sendCompletions, options.receiveCompletions, options.sharedReceives);
        this.domain = domain;
        worker = options.sendCompletions.worker();
        type = options.type;
        borrowed = options.isolation == Isolation.NEVER ? null : new RegistrationCache(this);
        stateMachine = new QueuePairStateMachine(this, options.events == null ? device.events() : options.events);
        long maxLength =
                device.capabilities().limit(type == QueuePairType.DATAGRAM ? Limit.DATAGRAM_SIZE : Limit.MESSAGE_SIZE);
        sendRing = new RequestRing(
                this, domain, true, options.sendDepth, options.sendSegments, options.inlineSize, maxLength);
        SharedReceiveQueue shared = options.sharedReceives;
        receiveRing = shared == null
                ? RequestRing.forReceives(this, domain, options.receiveDepth, options.receiveSegments)
                : null;
        driver = domain.driver.createQueuePair(new QueuePairSetup(
                type,
                sendRing,
                options.inlineSize,
                options.lengthErrors,
                receiveRing,
                shared == null ? null : shared.driver,
                options.sendCompletions.driver,
                options.receiveCompletions.driver,
                stateMachine));
        if (shared != null) {
            options.receiveCompletions.servesSharedReceives = true;
            shared.worker = worker;
        }
        sendQueue = new SendQueue(this, sendRing);
        receiveQueue = receiveRing == null ? null : new ReceiveQueue(receiveRing, driver::flushReceives, this);

        device.counters.onOpened(this);
        domain.grants.queuePairs++;
    }

    /** Returns a number that no other open queue pair of the device has. */
    public int number() {
        return driver.number();
    }

    public QueuePairType type() {
        return type;
    }

    public ProtectionDomain domain() {
        return domain;
    }

    /** Returns the worker of its completion queues. */
    public Worker worker() {
        return worker;
    }

    public SendQueue sendQueue() {
        return sendQueue;
    }

    /**
     * Returns the queue pair's own receive queue.
     *
     * @throws IllegalStateException if it draws from a {@link SharedReceiveQueue}
     */
    public ReceiveQueue receiveQueue() {
        if (receiveQueue == null) {
            throw new IllegalStateException(this + " draws from a shared receive queue; post receives there");
        }
        return receiveQueue;
    }

    public QueuePairState state() {
        return stateMachine.state();
    }

    /** Returns why the queue pair is in {@link QueuePairState#ERROR}, if it is. */
    public Optional<Failure> failure() {
        return Optional.ofNullable(stateMachine.failure.get());
    }

    /**
     * Returns the status that the peer got, if the queue pair ended because this side refused a request and no receive reports that. It is
     * set before {@link Event.Disconnected}. Only a device with {@link Feature#EXPLAINED_FAILURES} knows it.
     */
    public Optional<Status> refusal() {
        return Optional.ofNullable(stateMachine.refusal);
    }

    /** Returns what the connection manager agreed with the peer, once it has connected. */
    public Optional<PeerInfo> peer() {
        return Optional.ofNullable(stateMachine.peer);
    }

    /** Returns what carries the data. It is settled once the queue pair has connected. */
    public DataPath path() {
        return driver.path();
    }

    /** Returns what this has done, by name. A request counts once its completion is polled. */
    public Map<String, Long> counters() {
        Map<String, Long> counters = new TreeMap<>(driver.counters());
        completionCounters.addTo(counters);
        return Collections.unmodifiableMap(counters);
    }

    /** Keeps an object of the application's, by which a handler for many queue pairs finds the state of each. */
    public void setAttachment(@Nullable Object value) {
        attachment = value;
    }

    public @Nullable Object attachment() {
        return attachment;
    }

    /**
     * Opens a range to this queue pair's peer alone, who may {@linkplain StagedSend#invalidating invalidate} it. On a device that
     * lacks {@link Feature#EXCLUSIVE_GRANTS} it admits every peer of the domain that has the key.
     *
     * @throws UnsupportedFeatureException if the device has that feature, but not for this range, and the domain has other queue pairs
     */
    public Grant share(Region region, long offset, long length, Access... access) throws RdmaException {
        region.requireOpenOn(device);
        return region.shareWith(this, device.capabilities().supports(Feature.EXCLUSIVE_GRANTS), offset, length, access);
    }

    /** Opens a range to this queue pair's peer alone, who may invalidate it. Otherwise as {@link Region#shareAs}. */
    public Grant shareAs(RemoteRegion name, Region region, long offset, Access... access) throws RdmaException {
        region.requireOpenOn(device);
        return region.shareAs(this, name, offset, access);
    }

    /**
     * Opens a range to this queue pair's peer alone, on every device. Where a key would admit the whole domain, no queue pair joins that while
     * the grant is open. With {@link Isolation}, the region may be any that {@link #lease} takes.
     *
     * @throws UnsupportedFeatureException if the device could not keep the domain's other peers out
     */
    public Grant shareExclusively(Region region, long offset, long length, Access... access) throws RdmaException {
        region.requireOpenOn(device);
        return region.shareWith(this, true, offset, length, access);
    }

    /**
     * Lets a queue pair with {@link Isolation} post a region of the domain that created it, or of another such queue pair's own. The range is
     * registered again, which is cached, and the region stays open until the lease closes. Any other region is leased as it is.
     */
    public RegionLease lease(Region region, long offset, long length) throws RdmaException {
        Checks.range("region", offset, length, region.length());
        return canBorrow(region)
                ? requireNonNull(borrowed).lease(region, offset, length)
                : new RegionLease(region, offset, () -> {});
    }

    boolean canBorrow(Region region) {
        return borrowed != null && domain.canBorrow(region);
    }

    /** Returns the attributes that are in force, as far as they apply to this device and state. */
    public Attributes query() throws RdmaException {
        requireOpen();
        return driver.query();
    }

    /** Makes a transition that needs no attributes. */
    public void modify(QueuePairState target) throws RdmaException {
        modify(target, Attributes.none());
    }

    /**
     * Moves to another state by hand. {@link QueuePairState#ERROR} ends a connection abruptly. Once all completions are
     * polled, {@link QueuePairState#RESET} and then {@link QueuePairState#INIT} make it ready for another. The steps from
     * there to {@link QueuePairState#READY_TO_SEND} need {@link Feature#MANUAL_CONNECTION}.
     *
     * @throws IllegalStateException if the step is not one of the state machine's
     * @throws IllegalArgumentException naming each attribute that is missing or surplus
     */
    public void modify(QueuePairState target, Attributes attributes) throws RdmaException {
        try (var _ = device.lifecycle.hold()) {
            requireOpen();
            QueuePairState from = state();
            Transition.check(type, from, target, attributes);
            checkModify(from, target, attributes);
            driver.modify(target, attributes);
            if (target == QueuePairState.RESET && from != QueuePairState.INIT) {
                // They were for a peer that is gone.
                closeUsers();
            }
            stateMachine.moved(from, target, attributes);
        }
    }

    private void checkModify(QueuePairState from, QueuePairState target, Attributes attributes) {
        if (target != QueuePairState.ERROR && from == QueuePairState.INIT && stateMachine.connecting.get()) {
            throw new IllegalStateException(this + " is connecting; disconnect it first");
        }
        Capabilities capabilities = device.capabilities();
        if (attributes.names().contains(Attribute.REMOTE_ACCESS)) {
            capabilities.require(Feature.RESPONDER_CONTROLS);
        }
        if (type == QueuePairType.RELIABLE
                && (target == QueuePairState.READY_TO_RECEIVE
                        || !attributes.names().isEmpty())) {
            capabilities.require(Feature.MANUAL_CONNECTION);
        }
        for (Attribute<Integer> depth : List.of(Attribute.INBOUND_READS, Attribute.OUTBOUND_READS)) {
            capabilities.requireWithin(Limit.READ_DEPTH, attributes.get(depth).orElse(0), "lower " + depth);
        }
        if (target == QueuePairState.RESET && (isBusy(sendRing) || isBusy(receiveRing))) {
            throw new IllegalStateException(
                    this + " has outstanding work; move it to ERROR and poll every completion before RESET");
        }
    }

    private static boolean isBusy(@Nullable RequestRing ring) {
        return ring != null && ring.available() < ring.depth();
    }

    /**
     * Ends the connection in an orderly way, or gives up connecting, without blocking. What has completed still reaches
     * the peer, and the rest is flushed. Does nothing on a queue pair that has ended.
     */
    public void disconnect() {
        try (var _ = device.lifecycle.hold()) {
            if (!isClosed()) {
                driver.disconnect();
            }
        }
    }

    /**
     * Disconnects, and then reports whether the peer's host has taken all that had completed. That is news only on a device without {@link
     * Feature#ACKNOWLEDGED_COMPLETIONS}, and one that cannot find out says yes.
     *
     * @param stallLimit how long the peer may take nothing
     * @param onDelivery is called once, on any thread, also after this closes. It must neither block nor use the device
     */
    public void disconnect(Duration stallLimit, Consumer<Boolean> onDelivery) {
        try (var _ = device.lifecycle.hold()) {
            if (isClosed()) {
                onDelivery.accept(false);
            } else {
                driver.disconnect(WaitStrategy.bounded(stallLimit), onDelivery);
            }
        }
    }

    /**
     * Ends the connection at once, so that the peer sees a failure and not a disconnect. Does nothing on a queue pair that has ended.
     * Use it to give a transfer up: after a disconnect, the device goes on delivering to a peer that may be stopped, and waits for that
     * when it closes.
     */
    public void abort() {
        try (var _ = device.lifecycle.hold()) {
            if (!isClosed()) {
                driver.modify(QueuePairState.ERROR, Attributes.none());
            }
        } catch (RdmaException e) {
            Log.warn(this + " did not enter the error state", e);
        }
    }

    /** Starts to receive a multicast group's datagrams. Needs {@link Feature#MULTICAST}. */
    public void joinGroup(InetAddress group) throws RdmaException {
        setMulticast(group, true);
    }

    public void leaveGroup(InetAddress group) throws RdmaException {
        setMulticast(group, false);
    }

    private void setMulticast(InetAddress group, boolean attached) throws RdmaException {
        device.capabilities().require(Feature.MULTICAST);
        requireOpen();
        if (type != QueuePairType.DATAGRAM) {
            throw new IllegalStateException("only a DATAGRAM queue pair can be in a multicast group");
        }
        if (!group.isMulticastAddress()) {
            throw new IllegalArgumentException(Addresses.format(group) + " is not a multicast address");
        }
        driver.setMulticast(group, attached);
    }

    /** Hands the queue pair to the connection manager. The caller holds the lifecycle lock. */
    void beginConnecting(Device through) {
        requireOpenOn(through);
        if (type != QueuePairType.RELIABLE) {
            throw new IllegalStateException("only a RELIABLE queue pair can be connected by the connection manager");
        }
        if (receiveRing != null && receiveRing.unpublished() > 0) {
            throw new IllegalStateException(this + " has receives that are staged but not posted;"
                    + " call receiveQueue().flush() before connecting");
        }
        stateMachine.beginConnecting();
    }

    @Override
    void onCloseAsked() {
        // One close is one mistake, so the first report will do.
        if (sendRing.mayClose() && receiveRing != null) {
            receiveRing.mayClose();
        }
    }

    @Override
    void destroy() {
        driver.close();
        sendRing.close();
        if (receiveRing != null) {
            receiveRing.close();
        }
        stateMachine.closed();
        device.counters.onClosed(this);
        domain.grants.queuePairs--;
        if (borrowed != null) {
            borrowed.close();
        }
    }

    @Override
    public String toString() {
        return "queue pair " + number();
    }
}
