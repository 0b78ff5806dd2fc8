package dev.verbena.soft;

import dev.verbena.Addresses;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.soft.net.Network;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.DomainDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.Scheduler;
import dev.verbena.spi.WorkerDriver;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;
import java.util.EnumMap;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The part of a software device that does not depend on its wire protocol. */
public abstract class SoftDevice implements DeviceDriver {

    final GrantTable grants;
    final Counter.Link link;

    private final DeviceInfo info;
    private final Network network;
    private final Events events;
    private final SoftWorker worker;
    private final Counters counters;

    private final QueuePairTable queuePairs = new QueuePairTable();
    private volatile @Nullable InetAddress localAddress;

    @SuppressWarnings("this-escape") // The worker only keeps the reference.
    protected SoftDevice(DeviceInfo info, Counter.Link link, DeviceOptions options, Events events, Network network)
            throws RdmaException {
        this.info = info;
        this.network = network;
        this.events = events;
        this.link = link;
        counters = new Counters(true, link);
        localAddress = options.localAddress()
                .filter(address -> !address.isAnyLocalAddress())
                .orElse(null);
        if (localAddress != null && !owns(localAddress)) {
            throw new RdmaException(
                    Reason.ADDRESS_UNAVAILABLE,
                    Addresses.format(localAddress) + " is not an address of this machine; bind to one that is");
        }
        grants = new GrantTable(network.random());
        worker = new SoftWorker(network, this::onCrash);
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

    /** Called under the lock, and only on a device with {@link Feature#DATAGRAMS}. */
    protected AddressHandleDriver newAddressHandle(InetAddress address) throws RdmaException {
        throw new UnsupportedOperationException("datagrams");
    }

    /** Frees what the provider holds. Called under the lock, once no more turns are taken, and before the network closes. */
    protected void release() {}

    protected final void numberQueuePairsAtRandom() {
        queuePairs.drawFrom(network.random());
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

    /** Does not allocate. */
    public final @Nullable SoftQueuePair findQueuePair(int number) {
        return queuePairs.find(number);
    }

    /** Starts the background driver. The provider calls this once the device is whole. */
    public final void start() {
        network.startBackground(info.name(), worker);
    }

    public final SoftWorker firstWorker() {
        return worker;
    }

    public final Network network() {
        return network;
    }

    @Override
    public final DeviceInfo info() {
        return info;
    }

    @Override
    public final Map<String, Long> counters() {
        return counters.snapshot();
    }

    public final void count(Counter counter, long amount) {
        counters.add(counter, amount);
    }

    @Override
    public final Scheduler scheduler() {
        return network.scheduler();
    }

    @Override
    public final DomainDriver createDomain() {
        return new SoftDomain(this);
    }

    @Override
    public final WorkerDriver worker(int index) {
        return worker;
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
        worker.stop();
        worker.locked(this::release);
        network.close();
    }

    final SoftQueuePair createQueuePair(SoftDomain domain, QueuePairSetup setup) {
        SoftQueuePair queuePair = newQueuePair(domain, queuePairs.freeNumber(), setup);
        queuePairs.add(queuePair);
        queuePair.attachToCompletionQueues();
        return queuePair;
    }

    final void forget(SoftQueuePair queuePair) {
        queuePairs.remove(queuePair);
    }

    public final void abortQueuePairs(Predicate<SoftQueuePair> which, Failure failure) {
        queuePairs.stream().filter(which).toList().forEach(queuePair -> queuePair.abort(failure));
    }

    private void onCrash(Throwable cause) {
        System.getLogger("dev.verbena").log(System.Logger.Level.ERROR, "device " + info.name() + " failed", cause);
        Failure failure = new Failure(Reason.DEVICE_ERROR, "device " + info.name() + " failed: " + cause);
        events.onFailed(failure);
        abortQueuePairs(_ -> true, failure);
    }
}
