package dev.verbena.ipoib.link;

import dev.verbena.CompletionQueue;
import dev.verbena.ConnectionManager;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.common.Closer;
import dev.verbena.common.Counters;
import dev.verbena.ipoib.IpStack;
import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.IpPacket;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The state and the data path of one IPoIB link (RFC 4391). Each {@link #poll} does a bounded amount of work.
 *
 * <p>Not thread-safe, like the rest of this package: the thread that uses the owning {@code Ipoib} makes every call, and
 * {@link #handOver} lets another thread take over. Only {@link #counters} may be called by any thread.
 */
@SuppressWarnings("NullAway.Init") // The parts refer to each other, so they are made in order.
public final class LinkEngine implements AutoCloseable {
    static final int CONNECTED_MTU = 65_520;

    /** The budget of each direction in one poll: so many packets, or about so many bytes. */
    private static final int PACKET_BUDGET = 64;

    private static final int BYTE_BUDGET = 256 * 1024;
    private static final int CONNECTED_BUDGET = 8;
    private static final int SLOTS = 128;

    final Device device;
    final ConnectionManager cm;
    final EventQueue events;
    public final LinkConfig config;
    final IpStack host;
    public final int mtu;
    final int datagramMtu;
    final Closer owned = new Closer();
    private final Counters counters = new Counters(
            Stream.of(LinkCounter.values()).map(counter -> counter.key).toArray(String[]::new));
    final PendingPackets pending = new PendingPackets();
    final Map<HardwareAddress, RemoteInterface> remotes = new HashMap<>();
    final IcmpErrorSender icmpErrors = new IcmpErrorSender(this);
    final ReceivePath receive = new ReceivePath(this);
    final ProtectionDomain domain;
    final CompletionQueue sendCompletions;
    final SendBufferPool sendBuffers;
    final UdQueuePair ud;
    final HardwareAddress.Flagged localAddress;
    /** This link's {@link CmPrivateData}. */
    final byte[] privateData;

    final MulticastTransport multicast;
    final NeighbourCache neighbours;
    final TransmitPath transmit;
    final @Nullable ConnectedMode connections;
    public long now;

    public LinkEngine(Device device, EventQueue events, LinkConfig config, IpStack host) throws RdmaException {
        this.device = device;
        this.events = events;
        this.config = config;
        this.host = host;
        cm = device.connectionManager();
        now = device.nanoTime();
        datagramMtu = datagramMtuOf(device);
        mtu = config.connectedMode()
                ? CONNECTED_MTU
                : Math.max(datagramMtu, config.hasIpv6() ? IpPacket.LEAST_IPV6_MTU : 0);
        try {
            domain = device.createProtectionDomain();
            // The domain's address handles are closed later too.
            owned.add(domain::closeLater);
            sendCompletions = owned.add(device.createCompletionQueue(UdQueuePair.SENDS + SLOTS));
            sendBuffers = new SendBufferPool(domain, SLOTS, mtu);
            owned.add(sendBuffers.region);
            ud = new UdQueuePair(this);
            localAddress = new HardwareAddress.Flagged(
                    new HardwareAddress(ud.queuePair.number(), config.gid()), config.connectedMode());
            privateData = new CmPrivateData(ud.number, IpPacket.FRAME_HEADER + mtu).toBytes();
            multicast = owned.add(config.multicasts() ? new FabricMulticast(this) : new ReplicatedMulticast(this));
            connections = config.connectedMode() ? owned.add(new ConnectedMode(this)) : null;
        } catch (RdmaException | RuntimeException e) {
            owned.close();
            throw e;
        }
        neighbours = new NeighbourCache(this);
        transmit = new TransmitPath(this);
    }

    public static int datagramMtuOf(Device device) {
        return (int) device.capabilities().limit(Limit.DATAGRAM_SIZE) - IpPacket.FRAME_HEADER;
    }

    /** Polls the completion queues and the host once. Returns how many completions and packets were handled. */
    public int poll() {
        int done = ud.receives.poll(ud, PACKET_BUDGET);
        done += connections == null ? 0 : connections.receives.poll(connections, CONNECTED_BUDGET);
        done += transmit.hasFramesInFlight() ? sendCompletions.poll(transmit, UdQueuePair.SENDS + SLOTS) : 0;
        return done + transmit.poll(PACKET_BUDGET, BYTE_BUDGET);
    }

    public void onEvent(Event event) {
        multicast.onEvent(event);
        if (connections != null) {
            connections.onEvent(event);
        }
    }

    public void onTick() throws RdmaException {
        Optional<Failure> failure = ud.queuePair.failure();
        if (failure.isPresent()) {
            throw new RdmaException(failure.get());
        }
        icmpErrors.onTick();
        multicast.onTick();
        neighbours.onTick();
        if (connections != null) {
            connections.onTick();
        }
    }

    /** Asks for an event when there is work again. Returns whether a packet waits, whose deadline is sooner than a tick. */
    public boolean prepareToSleep() {
        ud.receives.completions.requestEvent(events);
        if (connections != null) {
            connections.receives.completions.requestEvent(events);
        }
        if (transmit.isBlocked()) {
            sendCompletions.requestEvent(events);
        } else {
            host.beforeSleep();
        }
        return transmit.isBlocked();
    }

    public void handOver() {
        sendCompletions.handOver();
        ud.receives.handOver();
        ud.queuePair.sendQueue().handOver();
        if (connections != null) {
            connections.handOver();
        }
    }

    void count(LinkCounter counter) {
        count(counter, 1);
    }

    void count(LinkCounter counter, long amount) {
        counters.add(counter.key, amount);
    }

    public Map<String, Long> counters() {
        return Collections.unmodifiableMap(counters.snapshot());
    }

    @Override
    public void close() {
        remotes.values().forEach(remote -> UdQueuePair.close(remote.udDestination));
        owned.close();
    }
}
