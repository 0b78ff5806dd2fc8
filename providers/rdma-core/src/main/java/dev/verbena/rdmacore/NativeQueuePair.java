package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_2;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_INIT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_RESET;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_RTR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_RTS;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_SQD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;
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
import dev.verbena.rdmacore.adapter.Adapter;
import dev.verbena.rdmacore.adapter.AdapterDiscovery;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.ErrorMapping;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.Qp;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpInitAttr;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkQueue;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * An {@code ibv_qp}. Its state is guarded by the device's lock. Posting and {@link #onRequestFailed} run on any thread,
 * without that lock.
 */
final class NativeQueuePair implements QueuePairDriver {
    /** How long flushed requests wait for the event with the cause, which takes another path through the kernel. */
    private static final Duration REASON_WAIT = Duration.ofSeconds(1);

    final NativeDevice device;
    final NativeDomain domain;
    final Events events;
    final NativeSendQueue sends;
    final Type2WindowBinder windows;
    final EarlyReceives early;
    final QpTermination termination = new QpTermination();
    NativeHandle handle;
    volatile boolean ended;

    @Nullable
    CmConnection connection;

    private final boolean reliable;
    private final @Nullable NativeReceiveQueue receives;
    private final @Nullable NativeSharedReceiveQueue shared;
    private final NativeCompletionQueue receiveCompletions;
    private final List<NativeWorkQueue> workQueues;
    private final InlineData inline;
    private final Map<InetAddress, MulticastMembership> groups = new HashMap<>(0);
    private volatile int number;
    private @Nullable InetSocketAddress manualPeer;
    private Runnable cancelWait = () -> {};
    private volatile CompletableFuture<Boolean> lastWqeReached = new CompletableFuture<>();
    private boolean closed;

    NativeQueuePair(NativeDomain domain, QueuePairSetup setup) throws CallFailed, RdmaException {
        this.domain = domain;
        device = domain.device;
        events = setup.events();
        reliable = setup.type() == QueuePairType.RELIABLE;
        shared = (NativeSharedReceiveQueue) setup.sharedReceives();
        receiveCompletions = (NativeCompletionQueue) setup.receiveCompletions();
        inline = new InlineData(setup.sends().depth(), setup.inlineSize());
        sends = new NativeSendQueue(this, setup.sends(), (NativeCompletionQueue) setup.sendCompletions(), inline);
        WorkQueue own = setup.receives();
        receives = own == null ? null : new NativeReceiveQueue(this, own, receiveCompletions);
        workQueues = receives == null ? List.of(sends) : List.of(sends, receives);
        windows = new Type2WindowBinder(this);
        early = new EarlyReceives(receiveCompletions);
        try {
            handle = create();
        } catch (CallFailed | RdmaException e) {
            inline.close();
            throw e;
        }
        begin();
    }

    private NativeHandle create() throws CallFailed, RdmaException {
        if (sends.completions.hasOverrun() || receiveCompletions.hasOverrun()) {
            throw new RdmaException(Reason.OVERRUN, "the completion queue has overrun; create another");
        }
        NativeHandle made = createWithInlineData();
        try {
            new QpStateMachine(device, made.address, reliable).initialise();
            return made;
        } catch (CallFailed e) {
            made.close();
            throw e;
        }
    }

    /** No call tells how much an adapter takes inline, so this asks for all, and then for none. */
    private NativeHandle createWithInlineData() throws CallFailed, RdmaException {
        if (inline.size > 0 && device.adapter.isIwarp()) {
            // siw takes no inline Send that invalidates.
            inline.register(domain);
        }
        if (inline.size > 0 && inline.goesInRequest()) {
            try {
                return createQp(inline.size);
            } catch (CallFailed tooMuch) {
                inline.register(domain);
            }
        }
        return createQp(0);
    }

    private NativeHandle createQp(int inlineSize) throws CallFailed {
        Adapter adapter = device.adapter;
        long requests = (long) sends.queue.depth()
                        * (reliable ? Math.ceilDiv(sends.queue.maxSegments(), adapter.readSegments()) : 1)
                + (reliable && adapter.hasWindows(IBV_MW_TYPE_2) ? AdapterDiscovery.BIND_SLOTS : 0);
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Downcalls.allocate(arena, QpInitAttr.BYTES);
            QpInitAttr.QP_TYPE.set(wanted, reliable ? IBV_QPT_RC : IBV_QPT_UD);
            QpInitAttr.SEND_CQ.set(wanted, sends.completions.handle.address);
            QpInitAttr.RECV_CQ.set(wanted, receiveCompletions.handle.address);
            QpInitAttr.MAX_SEND_WR.set(wanted, (int) Math.min(requests, adapter.maxRequests()));
            QpInitAttr.MAX_SEND_SGE.set(wanted, sends.queue.maxSegments());
            QpInitAttr.MAX_INLINE_DATA.set(wanted, inlineSize);
            if (receives != null) {
                QpInitAttr.MAX_RECV_WR.set(wanted, receives.queue.depth());
                QpInitAttr.MAX_RECV_SGE.set(wanted, receives.queue.maxSegments());
            }
            if (shared != null) {
                QpInitAttr.SRQ.set(wanted, shared.handle.address);
            }
            NativeHandle made =
                    device.libraries.createIn(domain.handle, Symbol.IBV_CREATE_QP, Symbol.IBV_DESTROY_QP, wanted);
            made.keep(sends.completions.handle);
            made.keep(receiveCompletions.handle);
            if (shared != null) {
                made.keep(shared.handle);
            }
            return made;
        }
    }

    private void begin() {
        number = Qp.QP_NUM.get(handle.address);
        ended = false;
        termination.reset();
        lastWqeReached = new CompletableFuture<>();
        device.asyncEvents.queuePairs.put(handle.address, this);
        device.asyncEvents.schedulePeriodicDrain();
        workQueues.forEach(workQueue -> workQueue.start(handle.address));
        if (shared != null) {
            shared.add(this);
        }
    }

    QpStateMachine states() {
        return new QpStateMachine(device, handle.address, reliable);
    }

    CmId.ConnParams connParams(ConnectParameters parameters) {
        return new CmId.ConnParams(parameters, number, shared != null);
    }

    boolean usesSharedQueue(long sharedQueue) {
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
                CmConnection.connect(this, peer, parameters);
            }
        });
    }

    /** The driver did not take a request. Any thread. */
    void onRefused(int errno) {
        device.loop.execute(() -> {
            if (!ended) {
                // It may only be that the connection is over.
                boolean over = device.adapter.isIwarp() || states().hasFailed();
                onRequestFailed(
                        over
                                ? null
                                : new Failure(
                                        Reason.DEVICE_ERROR,
                                        "the driver refused a request: " + CallFailed.describe(Math.abs(errno))));
            }
        });
    }

    /** A request has failed, or was flushed if {@code failure} is null. Any thread. */
    void onRequestFailed(@Nullable Failure failure) {
        if (termination.note(failure)) {
            device.loop.execute(this::resolveFailure);
        }
    }

    private void resolveFailure() {
        if (ended || !termination.isNoted()) {
            return;
        }
        if (termination.cause() != null) {
            onEndedExternally(ErrorMapping.unexplained());
        } else {
            cancelWait.run();
            cancelWait = device.loop.schedule(REASON_WAIT, () -> onEndedExternally(ErrorMapping.unexplained()));
        }
    }

    /** Ends for this reason, unless a completion has a more exact one. */
    void onEndedExternally(Failure failure) {
        if (!ended) {
            stop(failure.reason() == Reason.DISCONNECTED && termination.cause() == null);
            report(requireNonNullElse(termination.cause(), failure));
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
        workQueues.forEach(NativeWorkQueue::stop);
        try {
            // An iWARP adapter resets TCP when a queue pair enters ERR, and closes in order on SQD.
            boolean isConnected = connection != null && connection.established != null;
            boolean drains = orderly && isConnected && device.adapter.isIwarpHardware();
            states().moveTo(drains ? IBV_QPS_SQD : IBV_QPS_ERR);
        } catch (CallFailed goneOrEndingAlready) {
            // The QP is gone or already ending, and accesses no more memory.
            onLastWqeReached();
        }
        sends.completions.drain();
        sends.abandonReads();
        receiveCompletions.drain();
        early.release();
        if (connection != null) {
            connection.onQueuePairStopped();
        }
    }

    /** The adapter will complete no more receives of the shared receive queue for this queue pair. */
    void onLastWqeReached() {
        lastWqeReached.complete(true);
    }

    /**
     * An adapter flushes the shared receive that it was filling some time after the end, and its driver discards that
     * completion with a reset or a close. Linux's software drivers and iWARP do not announce it. Called without the lock.
     */
    private void collectLastReceive() {
        if (shared != null && ended) {
            if (device.adapter.driver().isHardware() && !device.adapter.isIwarp()) {
                CmEventChannel.awaitBriefly(lastWqeReached);
            }
            receiveCompletions.drain();
        }
    }

    private void report(Failure failure) {
        events.onEnded(failure);
        workQueues.forEach(NativeWorkQueue::flush);
        termination.finish();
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
            manualPeer = attributes.get(Attribute.PEER_ADDRESS).orElse(manualPeer);
            return this;
        });
    }

    /**
     * Moves the native QP on to INIT at once. That is safe, because the core allows no post until its own state is INIT
     * too.
     */
    private void reset() throws CallFailed, RdmaException {
        workQueues.forEach(NativeWorkQueue::stop);
        if (device.adapter.isIwarp()) {
            // An iWARP QP cannot leave the error state, so it is replaced.
            sends.abandonReads();
            NativeHandle fresh = create();
            var _ = retire();
            handle.close();
            handle = fresh;
        } else {
            states().moveTo(IBV_QPS_RESET);
            states().initialise();
            var _ = retire();
        }
        manualPeer = null;
        begin();
    }

    /** The result completes once the connection manager has released the queue pair. */
    private CompletableFuture<?> retire() {
        workQueues.forEach(NativeWorkQueue::retire);
        windows.retire();
        device.asyncEvents.queuePairs.remove(handle.address);
        if (shared != null) {
            shared.remove(this);
        }
        CmConnection last = connection;
        connection = null;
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
            PeerInfo peer = connection == null ? null : connection.established;
            if (peer != null) {
                // Drivers differ in what they report of the depths.
                return attributes
                        .with(Attribute.PEER_ADDRESS, peer.address())
                        .with(Attribute.INBOUND_READS, peer.inboundReads())
                        .with(Attribute.OUTBOUND_READS, peer.outboundReads());
            }
            return manualPeer == null ? attributes : attributes.with(Attribute.PEER_ADDRESS, manualPeer);
        });
    }

    /** Joining can take long, and the core's caller holds no lock. */
    @Override
    public void setMulticast(InetAddress group, boolean attached) throws RdmaException {
        MulticastMembership joined = attached ? new MulticastMembership(device, group) : null;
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

    private void leave(@Nullable MulticastMembership group) {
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
                termination.finish();
            }
        });
        collectLastReceive();
        CmEventChannel.awaitBriefly(device.getLocked(() -> {
            groups.values().forEach(this::leave);
            groups.clear();
            return retire();
        }));
        handle.close();
        inline.close();
    }
}
