package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.guard.Callbacks;
import dev.verbena.guard.PolledQueue;
import dev.verbena.internal.Checks;
import dev.verbena.internal.connection.Connector;
import dev.verbena.internal.connection.OpenConnections;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.Provider;
import dev.verbena.spi.Scheduler;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * An open RDMA device, and the source of everything else. Thread-safe.
 *
 * {@snippet :
 * try (Device device = Verbena.open(); Connection peer = device.connect(server)) {
 *     peer.send(message);
 * }
 * }
 */
public final class Device implements AutoCloseable {
    final LifecycleLock lifecycle = new LifecycleLock();
    final DeviceDriver driver;
    final Workers workers;

    /** That of the first worker, for waits that belong to no completion queue. */
    final WaitStrategy waiting;

    final DeferredCloses deferredCloses = new DeferredCloses(this);
    final DeviceCounters counters;
    final HeapShare heapShare;

    /** What {@link RegistrationCache}s have registered a second time. Guarded by the lifecycle lock. */
    long aliasBytes;

    private final OpenConnections connections = new OpenConnections(this);
    private final CloseHooks closeHooks = new CloseHooks();
    private final AtomicReference<@Nullable Thread> closer = new AtomicReference<>();
    private final WaitQueue laterClosers = new WaitQueue();
    private final DeviceInfo info;
    private final Guard guard;
    private final Optional<InetAddress> localAddress;
    private final EventQueue events;
    private final ConnectionManager connectionManager = new ConnectionManager(this);
    private final Set<Resource> resources = new LinkedHashSet<>();
    private final Map<Class<?>, Integer> counts = new HashMap<>();
    private @Nullable ProtectionDomain defaultDomain;
    private volatile boolean closed;
    private volatile boolean released;

    Device(Provider provider, DeviceOptions options) throws RdmaException {
        guard = new Guard(options.guard());
        heapShare = new HeapShare(guard);
        boolean jmx = options.isOn("jmx");
        events = new EventQueue(this, () -> {});
        driver = provider.open(options, new DeviceDriver.Events() {
            @Override
            public void onPortChanged(boolean active) {
                events.replace(new Event.PortChanged(active));
            }

            @Override
            public void onFailed(Failure failure) {
                events.replace(new Event.DeviceFailed(failure));
            }
        });
        info = driver.info();
        localAddress = options.localAddress();
        workers = new Workers(this);
        waiting = workers.first.waiting;
        counters = new DeviceCounters(this, jmx);
        guard.start(info.name());
    }

    public DeviceInfo info() {
        return info;
    }

    public Capabilities capabilities() {
        return info.capabilities();
    }

    /** Returns the address that it was {@linkplain DeviceOptions#withLocalAddress opened with}. */
    public Optional<InetAddress> localAddress() {
        return localAddress;
    }

    public Guard guard() {
        return guard;
    }

    /** Returns what the device has done since it was opened, by name. docs/observing.md lists the names. */
    public Map<String, Long> counters() {
        return counters.snapshot();
    }

    /** Connects with the {@linkplain ConnectionOptions#defaults default options}. */
    public Connection connect(InetSocketAddress peer) throws RdmaException {
        return connect(peer, ConnectionOptions.defaults());
    }

    /**
     * Opens a {@link Connection} to a {@link Listener} or, with {@linkplain ConnectionOptions#raw raw} options, to any
     * RDMA program.
     *
     * @throws RdmaException as {@link ConnectionManager#connect} does
     */
    public Connection connect(InetSocketAddress peer, ConnectionOptions options) throws RdmaException {
        return new Connection(Connector.connect(connections, peer, options.settings));
    }

    /** Listens with the {@linkplain ConnectionOptions#defaults default options}. */
    public Listener listen(InetSocketAddress local) throws RdmaException {
        return listen(local, ConnectionOptions.defaults());
    }

    /** Listens for {@link Connection}s. Port 0 picks a free port. */
    public Listener listen(InetSocketAddress local, ConnectionOptions options) throws RdmaException {
        return new Listener(connections, local, options.settings);
    }

    /** Starts a server with the {@linkplain ConnectionOptions#defaults default options}. */
    public Listener serve(InetSocketAddress local, Listener.Handler handler) throws RdmaException {
        return serve(local, ConnectionOptions.defaults(), handler);
    }

    /**
     * Listens, and {@linkplain Listener#serve serves} on a virtual thread until the listener is closed. Such threads do not keep the JVM
     * alive, so a program that only serves calls {@link Listener#join}.
     */
    public Listener serve(InetSocketAddress local, ConnectionOptions options, Listener.Handler handler)
            throws RdmaException {
        requireNonNull(handler);
        Listener listener = listen(local, options);
        listener.serveInBackground(handler);
        return listener;
    }

    /** Returns the means to connect bare queue pairs. */
    public ConnectionManager connectionManager() {
        return connectionManager;
    }

    /**
     * Returns the domain whose regions connections use unless they are given another. It closes with the device. On an adapter a
     * connection may itself be in {@linkplain ConnectionOptions#withOwnDomain a domain of its own}.
     */
    public ProtectionDomain defaultDomain() throws RdmaException {
        try (var _ = lifecycle.hold()) {
            if (defaultDomain == null || defaultDomain.isClosed()) {
                defaultDomain = createProtectionDomain();
                defaultDomain.createdAt = null;
                defaultDomain.grants.isDefault = true;
            }
            return defaultDomain;
        }
    }

    public ProtectionDomain createProtectionDomain() throws RdmaException {
        return create(() -> new ProtectionDomain(this, null));
    }

    /**
     * Creates a completion queue on the first {@link Worker}.
     *
     * @param depth how many completions it holds; the sum of the depths of the queues that report to it is always
     *     enough
     */
    public CompletionQueue createCompletionQueue(int depth) throws RdmaException {
        return workers.first.createCompletionQueue(depth);
    }

    /** Returns how many workers the device may have, and so how many cores it can use. */
    public int workerCount() {
        return workers.count();
    }

    /**
     * Returns a worker, and starts it if need be.
     *
     * @param index from 0 to below {@link #workerCount}
     * @throws RdmaException if the system has no descriptors for it
     */
    public Worker worker(int index) throws RdmaException {
        return workers.get(index);
    }

    /** Returns the worker for a new connection: the one with the fewest completion queues. So create the connection's before the next call. */
    public Worker nextWorker() {
        return workers.leastLoaded();
    }

    /** Returns the queue that takes every event for which no other queue was named. */
    public EventQueue events() {
        return events;
    }

    public EventQueue createEventQueue() {
        return createEventQueue(() -> {});
    }

    /**
     * Creates an event queue for a loop that sleeps elsewhere, such as in a {@code Selector}.
     *
     * @param wakeUp runs on the device's time whenever an event is added, so it must only wake that loop
     */
    public EventQueue createEventQueue(Runnable wakeUp) {
        requireNonNull(wakeUp);
        String name = "the wake-up hook of an event queue";
        PolledQueue watched = guard.watchPolling(name, () -> false);
        return new EventQueue(this, () -> Guard.callBack(name, watched, wakeUp));
    }

    /** Returns whether the device is a simulation's, so that its addresses, its clock and its threads are not the system's. */
    public boolean isSimulated() {
        return !waiting.scheduler.equals(Scheduler.SYSTEM);
    }

    /** Returns the device's clock, which is {@link Verbena#nanoTime} except in a simulation. */
    public long nanoTime() {
        return waiting.scheduler.nanoTime();
    }

    /** Returns the {@link #nanoTime} at which a timeout from now ends. A negative one counts as zero, and none overflows. */
    public long deadlineAfter(Duration timeout) {
        return waiting.deadlineAfter(timeout);
    }

    /** Runs an action that may block on a new virtual thread or, in a simulation, on one of the simulation's. */
    public void startThread(String name, Runnable action) {
        waiting.scheduler.start(name, action);
    }

    /**
     * Counts a library's own state against the share of the heap that queues may take, so that one peer too many is refused before the heap
     * runs out.
     *
     * @throws RdmaException with {@link Reason#OUT_OF_RESOURCES}
     */
    public HeapReservation reserveHeap(int bytes) throws RdmaException {
        return new HeapReservation(heapShare, Checks.atLeast("bytes", bytes, 1));
    }

    public boolean isClosed() {
        return closed;
    }

    /**
     * Has {@link #close} run a hook first, while the device still works. That is how a layer which buffers data delivers it. Hooks
     * run once, on the closing thread, the youngest first, and may block. What one throws, {@code close} throws at its end.
     */
    public void addCloseHook(Runnable hook) {
        requireOpen();
        closeHooks.add(requireNonNull(hook));
    }

    public void removeCloseHook(Runnable hook) {
        closeHooks.remove(hook);
    }

    /**
     * Closes all that is still open on this device, then the device. Each {@link Connection} closes as by its own {@code close}, except
     * that those under {@link Listener#serve} are cut off. What bare queue pairs have sent gets time to reach its peers.
     *
     * @throws UncheckedIOException if messages of a connection may not have arrived. The device is closed all the same
     */
    @Override
    public void close() {
        if (released || Thread.currentThread().equals(closer.get())) {
            return;
        }
        guard.closing(this);
        if (!closer.compareAndSet(null, Thread.currentThread())) {
            awaitFirstCloser();
            return;
        }
        try {
            closeHooks.run();
        } finally {
            closeConnectionsAndRelease();
        }
    }

    /** A shutdown hook that closes must not let the JVM halt while another thread is still delivering. */
    private void awaitFirstCloser() {
        try {
            // From a callback, the wait could hold up the very thread that the first closer waits for.
            if (Callbacks.callingThisThread() == null) {
                laterClosers.await(waiting, () -> released, waiting.deadlineAfter(WaitStrategy.FOREVER), false);
            }
        } catch (RdmaException interrupted) {
            // The first closer finishes it.
        }
    }

    private void closeConnectionsAndRelease() {
        try (var _ = lifecycle.hold()) {
            guard.leaked(resources);
        }
        try {
            connections.closeAll();
        } finally {
            try {
                workers.stop();
                release();
            } finally {
                released = true;
                laterClosers.wakeAll();
            }
        }
    }

    private void release() {
        try (var _ = lifecycle.hold()) {
            closed = true;
            // Queues go first, because their work holds regions that may be younger than they are.
            List<Resource> youngestFirst = List.copyOf(resources).reversed();
            for (Class<?> kind : List.of(QueuePair.class, SharedReceiveQueue.class, Resource.class)) {
                youngestFirst.stream().filter(kind::isInstance).forEach(Resource::closeNow);
            }
        }
        workers.wakeEveryone();
        driver.close();
        counters.close();
        guard.stop();
    }

    /** Has the device closed on another thread, which is the way to close it from a callback. */
    public void closeLater() {
        deferredCloses.add(this);
    }

    <T extends Resource> T create(Factory<T> factory) throws RdmaException {
        return create(0, factory);
    }

    /** Builds a resource, which nothing can close until it is whole. Its queues take {@code queueBytes} of the heap. */
    <T extends Resource> T create(long queueBytes, Factory<T> factory) throws RdmaException {
        try (var _ = lifecycle.hold()) {
            requireOpen();
            long taken = heapShare.take(queueBytes);
            T resource;
            try {
                resource = factory.create();
            } catch (RdmaException | RuntimeException | Error e) {
                heapShare.giveBack(taken);
                throw e;
            }
            resource.heapBytes = taken;
            resource.attach();
            resources.add(resource);
            counts.merge(resource.getClass(), 1, Integer::sum);
            return resource;
        }
    }

    void forget(Resource resource) {
        heapShare.giveBack(resource.heapBytes);
        resources.remove(resource);
        counts.merge(resource.getClass(), -1, Integer::sum);
    }

    void requireRoomFor(Class<? extends Resource> kind, Limit limit) {
        capabilities().requireWithin(limit, counts.getOrDefault(kind, 0) + 1L, "close those that are not in use");
    }

    void requireOpen() {
        if (closed) {
            throw new IllegalStateException(this + " is closed");
        }
    }

    @Override
    public String toString() {
        return "device " + info.name();
    }

    interface Factory<T> {
        T create() throws RdmaException;
    }
}
