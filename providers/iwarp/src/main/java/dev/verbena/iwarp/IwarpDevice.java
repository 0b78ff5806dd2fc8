package dev.verbena.iwarp;

import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.Capabilities;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.soft.Counter;
import dev.verbena.soft.SoftDevice;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.net.Network;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.QueuePairSetup;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Consumer;

/**
 * The device: its capabilities, and what its connections share.
 *
 * <p>Listeners and the port mapper's server belong to the first worker. An accepted socket moves to the worker of its queue pair.
 */
final class IwarpDevice extends SoftDevice {
    static final int MAX_READ_DEPTH = 128;

    private static final String NAME = "iwarp0";

    /** MPA would carry 508, but Linux passes the length, with the 4 bytes of IRD and ORD, through 8 bits. */
    private static final long MAX_PRIVATE_DATA = 251;

    final IwarpSettings settings;
    final IwarpWorker first;
    final PortMapperServer portMapperServer;

    /**
     * Rejected connections. Kept apart from {@link IwarpWorker#lingering}, so that they cannot evict a connection that still has data to deliver.
     */
    final LingeringSockets rejected;

    private final Map<SoftWorker, IwarpWorker> workers =
            new ConcurrentSkipListMap<>(Comparator.comparingInt(SoftWorker::index));

    IwarpDevice(IwarpSettings settings, DeviceOptions options, Events events, Network network) throws RdmaException {
        super(describe(settings), Counter.Link.STREAMS, options, events, network);
        this.settings = settings;
        first = stateOf(firstWorker());
        rejected = new LingeringSockets(firstWorker(), first.buffers);
        portMapperServer = new PortMapperServer(this);
    }

    static DeviceInfo describe(IwarpSettings settings) {
        Set<Feature> features = EnumSet.of(
                Feature.SHARED_RECEIVE_QUEUES,
                Feature.SEND_WITH_INVALIDATE,
                Feature.EXCLUSIVE_GRANTS,
                Feature.IMMEDIATE_REVOCATION,
                Feature.EMPTY_READS,
                Feature.PROTECTED_READ_SINKS,
                Feature.PLAIN_STREAMS,
                Feature.KEEP_ALIVE,
                Feature.LOCAL_REQUESTS,
                Feature.CHOSEN_KEYS,
                Feature.REGION_REVOCATION,
                Feature.COMPLETION_QUEUE_RESIZE,
                Feature.EXPLAINED_FAILURES);
        if (settings.extensions()) {
            features.addAll(Set.of(Feature.WRITE_WITH_IMMEDIATE, Feature.ATOMICS));
        }
        Map<Limit, Long> limits = sharedLimits();
        limits.put(Limit.MESSAGE_SIZE, 0xFFFF_FFFFL);
        limits.put(Limit.READ_DEPTH, (long) MAX_READ_DEPTH);
        limits.put(Limit.CONNECT_PRIVATE_DATA, MAX_PRIVATE_DATA);
        limits.put(Limit.ACCEPT_PRIVATE_DATA, MAX_PRIVATE_DATA);
        limits.put(Limit.REJECT_PRIVATE_DATA, MAX_PRIVATE_DATA);
        return new DeviceInfo(IwarpProvider.NAME, NAME, "iWARP", new Capabilities(NAME, features, limits));
    }

    @Override
    protected SoftQueuePair newQueuePair(SoftDomain domain, int number, QueuePairSetup setup) {
        return new IwarpQueuePair(this, domain, number, setup);
    }

    IwarpWorker stateOf(SoftWorker worker) {
        return workers.computeIfAbsent(worker, _ -> new IwarpWorker(settings, worker));
    }

    @Override
    public AcceptorDriver listen(
            InetSocketAddress local, AcceptorOptions options, Consumer<ConnectRequestDriver> requests)
            throws RdmaException {
        InetSocketAddress address = listenAddress(local);
        try {
            return firstWorker().call(() -> new IwarpAcceptor(this, address, options, requests));
        } catch (IOException e) {
            String prefix = "cannot listen on " + Addresses.format(address) + ": " + e.getMessage();
            throw e instanceof BindException
                    ? new RdmaException(
                            Reason.ADDRESS_UNAVAILABLE, prefix + "; use a free port on an address of this machine", e)
                    : new RdmaException(Reason.OUT_OF_RESOURCES, prefix, e);
        }
    }

    @Override
    public void close() {
        workers.values().forEach(worker -> worker.lingering.awaitAll());
        rejected.awaitAll();
        super.close();
        workers.values().forEach(worker -> worker.buffers.close());
    }
}
