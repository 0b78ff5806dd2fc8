package dev.verbena.soft;

import dev.verbena.Addresses;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.soft.fault.FaultyNetwork;
import dev.verbena.soft.net.Network;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.DomainDriver;
import dev.verbena.spi.EventDescriptorDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.Scheduler;
import dev.verbena.spi.WorkerDriver;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The part of a software device that does not depend on its wire protocol. */
public abstract class SoftDevice implements DeviceDriver {
    private static final int MAX_WORKERS = 64;

    /** A seed must replay on any machine. */
    private static final int SIMULATED_WORKERS = 2;

    final GrantTable grants;
    final Counter.Link link;

    /** Null unless the device has faults, or can be given some. */
    final @Nullable FaultyNetwork faults;

    private final DeviceInfo info;
    private final Network network;
    private final Events events;
    private final int workerCount;
    private final SoftWorker first;
    private final List<SoftWorker> started = new CopyOnWriteArrayList<>();
    private @Nullable RandomGenerator queuePairNumbers;
    private volatile @Nullable InetAddress localAddress;

    @SuppressWarnings("this-escape") // The worker only keeps the reference.
    protected SoftDevice(DeviceInfo info, Counter.Link link, DeviceOptions options, Events events, Network network)
            throws RdmaException {
        this.info = info;
        this.network = network;
        this.events = events;
        this.link = link;
        faults = FaultyNetwork.in(network);
        if (faults != null) {
            faults.reportPortTo(events::onPortChanged);
        }
        int usual = network.isSimulated() ? SIMULATED_WORKERS : WorkerDriver.defaultCount();
        int wanted = settingsOf(options).number("workers", usual, 1, MAX_WORKERS);
        // All packets come through one UDP port, on which each worker needs a socket.
        workerCount = link == Counter.Link.STREAMS || network.sharesPorts() ? wanted : 1;
        localAddress = options.localAddress()
                .filter(address -> !address.isAnyLocalAddress())
                .orElse(null);
        if (localAddress != null && !owns(localAddress)) {
            throw new RdmaException(
                    Reason.ADDRESS_UNAVAILABLE,
                    Addresses.format(localAddress) + " is not an address of this machine; bind to one that is");
        }
        grants = new GrantTable(network.random());
        first = newWorker(0, network);
    }

    static Settings settingsOf(DeviceOptions options) {
        return new Settings(options, "soft", Set.of("sockets", "workers"));
    }

    private SoftWorker newWorker(int index, Network sockets) {
        QueuePairTable table = new QueuePairTable(index * numbersPerWorker(), (index + 1) * numbersPerWorker());
        SoftWorker worker = new SoftWorker(index, sockets, table, new Counters(true, link), this::onCrash);
        started.add(worker);

        return worker;
    }

    /** A queue pair's number, divided by this, is the index of its worker. */
    public final int numbersPerWorker() {
        return (1 << 24) / workerCount;
    }

    /** Returns the index of the worker that a queue pair number belongs to. */
    public final int workerOf(int number) {
        return Math.min(number / numbersPerWorker(), workerCount - 1);
    }

    /** Returns the limits that the shared queues and tables set, for a provider to add its own to. */
    public static Map<Limit, Long> sharedLimits() {
        Map<Limit, Long> limits = new EnumMap<>(Limit.class);
        limits.put(Limit.REGION_SIZE, 1L << 40);
        limits.put(Limit.QUEUE_DEPTH, 1L << 15);
        limits.put(Limit.COMPLETION_QUEUE_DEPTH, 1L << 22);
        limits.put(Limit.SEGMENTS, 32L);
        limits.put(Limit.INLINE_SIZE, 1024L);
        limits.put(Limit.QUEUE_PAIRS, 1L << 16);
        limits.put(Limit.GRANTS, 1L << 20);
        return limits;
    }

    protected abstract SoftQueuePair newQueuePair(SoftDomain domain, int number, QueuePairSetup setup);

    /** Called under the first worker's lock, and only on a device with {@link Feature#DATAGRAMS}. */
    protected AddressHandleDriver newAddressHandle(InetAddress address) throws RdmaException {
        throw new UnsupportedOperationException("datagrams");
    }

    /** Frees what the provider holds for a worker. Called under its lock, once all have stopped, and before the networks close. */
    protected void release(SoftWorker worker) {}

    /** Has each number drawn at random, so that a peer cannot tell another's from its own. */
    protected final void numberQueuePairsAtRandom() {
        queuePairNumbers = network.random();
    }

    /** Returns whether an address is this machine's. */
    public final boolean owns(InetAddress address) throws RdmaException {
        try {
            return network.owns(address);
        } catch (IOException e) {
            throw outOfResources("look " + Addresses.format(address) + " up", e);
        }
    }

    /** Explains that the system refused a socket. */
    public static RdmaException outOfResources(String action, IOException cause) {
        return new RdmaException(
                Reason.OUT_OF_RESOURCES,
                "the system gives no socket to " + action + " (" + cause.getMessage()
                        + "); close some, or raise the limit on descriptors (ulimit -n) or the range of local ports",
                cause);
    }

    /** Ties a device that was opened without an address to one. */
    public final void tieTo(InetAddress address) {
        localAddress = address;
    }

    /** Starts the first worker's background thread. The provider calls this once the device is whole. */
    public final void start() {
        network.startBackground(info.name(), first);
    }

    public final SoftWorker firstWorker() {
        return first;
    }

    final List<SoftWorker> startedWorkers() {
        return started;
    }

    /** Returns the first worker's network. */
    public final Network network() {
        return network;
    }

    @Override
    public final DeviceInfo info() {
        return info;
    }

    @Override
    public final Map<String, Long> counters() {
        Map<String, Long> sums = new HashMap<>();
        started.forEach(
                worker -> worker.counters.snapshot().forEach((key, value) -> sums.merge(key, value, Long::sum)));
        return sums;
    }

    /** Counts a call by its name in C, and throws if a fault makes it fail. */
    public final void countCall(String name) throws RdmaException {
        if (faults != null) {
            faults.verbFaults().countCall(name);
        }
    }

    /** Counts under the first worker's lock. */
    public final void count(Counter counter, long amount) {
        first.count(counter, amount);
    }

    @Override
    public final Scheduler scheduler() {
        return network.scheduler();
    }

    @Override
    public final EventDescriptorDriver openEventDescriptor() throws RdmaException {
        try {
            return network.openEventDescriptor();
        } catch (IOException e) {
            throw new RdmaException(Reason.DEVICE_UNAVAILABLE, "cannot open a descriptor: " + e.getMessage(), e);
        }
    }

    @Override
    public final DomainDriver createDomain() throws RdmaException {
        countCall("ibv_alloc_pd");
        return new SoftDomain(this);
    }

    @Override
    public final int workerCount() {
        return workerCount;
    }

    @Override
    public final SoftWorker worker(int index) throws RdmaException {
        for (SoftWorker worker : started) {
            if (worker.index() == index) {
                return worker;
            }
        }
        try {
            SoftWorker worker = newWorker(index, network.newSibling());
            worker.network().startBackground(info.name() + "-" + index, worker);
            return worker;
        } catch (IOException e) {
            throw outOfResources("start worker " + index, e);
        }
    }

    @Override
    public final InetAddress resolve(InetSocketAddress peer) throws RdmaException {
        try {
            return network.route(localAddress, peer.getAddress());
        } catch (NoRouteToHostException e) {
            String from = localAddress == null ? "" : " from " + Addresses.format(localAddress);
            throw new RdmaException(
                    Reason.NO_ROUTE,
                    "no route leads" + from + " to " + Addresses.format(peer.getAddress()) + " (" + e.getMessage()
                            + "); check the address and the routing table",
                    e);
        } catch (IOException e) {
            InetAddress from = localAddress;
            if (e instanceof BindException && from != null && !owns(from)) {
                throw new RdmaException(
                        Reason.ADDRESS_UNAVAILABLE,
                        Addresses.format(from) + " is no longer an address of this machine",
                        e);
            }
            throw outOfResources("find the route to " + Addresses.format(peer.getAddress()), e);
        }
    }

    /** Narrows a wildcard to the address that the device is tied to, and refuses any other address. */
    protected final InetSocketAddress listenAddress(InetSocketAddress wanted) throws RdmaException {
        countCall("rdma_listen");
        if (localAddress == null || localAddress.equals(wanted.getAddress())) {
            return wanted;
        }
        if (wanted.getAddress().isAnyLocalAddress()) {
            return new InetSocketAddress(localAddress, wanted.getPort());
        }
        throw new RdmaException(
                Reason.ADDRESS_UNAVAILABLE,
                "cannot listen on " + Addresses.format(wanted) + ": the device is bound to "
                        + Addresses.format(localAddress) + "; listen there");
    }

    @Override
    public void close() {
        abandon();
        network.close();
    }

    /** Frees all but the first worker's network, which still belongs to the caller if a device fails to open. */
    protected final void abandon() {
        started.forEach(SoftWorker::stop);
        started.forEach(worker -> worker.locked(() -> release(worker)));
        started.stream().skip(1).forEach(worker -> worker.network().close());
    }

    final SoftQueuePair createQueuePair(SoftDomain domain, QueuePairSetup setup) {
        SoftWorker worker = SoftWorker.of(setup);
        return worker.call(() -> {
            SoftQueuePair queuePair = newQueuePair(domain, worker.queuePairs.freeNumber(queuePairNumbers), setup);
            worker.queuePairs.add(queuePair);
            queuePair.attachToCompletionQueues();
            return queuePair;
        });
    }

    /** Ends queue pairs: now those of a worker whose lock the caller holds, and the others soon. */
    public final void abortQueuePairs(Predicate<SoftQueuePair> which, Failure failure) {
        started.forEach(worker -> worker.runOrSubmit(() ->
                worker.queuePairs.stream().filter(which).toList().forEach(queuePair -> queuePair.abort(failure))));
    }

    private void onCrash(Throwable cause) {
        System.getLogger("dev.verbena").log(System.Logger.Level.ERROR, "device " + info.name() + " failed", cause);
        Failure failure = new Failure(Reason.DEVICE_ERROR, "device " + info.name() + " failed: " + cause);
        events.onFailed(failure);
        abortQueuePairs(_ -> true, failure);
    }
}
