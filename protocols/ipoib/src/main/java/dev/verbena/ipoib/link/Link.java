package dev.verbena.ipoib.link;

import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.common.Closer;
import dev.verbena.ipoib.IpStack;
import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.Packet;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The parts of one link, and the turn in which each does a bounded piece of work. */
@SuppressWarnings("NullAway.Init") // The parts refer to each other, so they are made in order.
public final class Link implements AutoCloseable {
    static final int CONNECTED_MTU = 65_520;

    /** What each direction may do in a turn: so many packets, or about so many bytes. */
    private static final int PACKET_BUDGET = 64;

    private static final int BYTE_BUDGET = 256 * 1024;
    private static final int CONNECTED_BUDGET = 8;
    private static final int SLOTS = 128;

    final Device device;
    final EventQueue events;
    final Plan plan;
    final IpStack host;
    final int mtu;
    final int datagramMtu;
    final Closer owned = new Closer();
    final Tally tally = new Tally();
    final Backlog backlog = new Backlog();
    final Map<HardwareAddress, Station> stations = new HashMap<>();
    final Complaints complaints = new Complaints(this);
    final Ingress ingress = new Ingress(this);
    final ProtectionDomain domain;
    final CompletionQueue sent;
    final Slots slots;
    final Datagrams datagrams;
    final HardwareAddress.Flagged own;
    final Medium medium;
    final Neighbours neighbours;
    final Egress egress;
    final @Nullable Connections connections;
    long now;

    public Link(Device device, EventQueue events, Plan plan, IpStack host) throws RdmaException {
        this.device = device;
        this.events = events;
        this.plan = plan;
        this.host = host;
        now = device.nanoTime();
        datagramMtu = datagramMtuOf(device);
        mtu = plan.connects() ? CONNECTED_MTU : Math.max(datagramMtu, plan.hasIpv6() ? Packet.LEAST_IPV6_MTU : 0);
        try {
            domain = device.createProtectionDomain();
            // Its address handles are closed later too.
            owned.add(domain::closeLater);
            sent = owned.add(device.createCompletionQueue(Datagrams.SENDS + SLOTS));
            slots = new Slots(domain, SLOTS, mtu);
            owned.add(slots.region);
            datagrams = new Datagrams(this);
            own = new HardwareAddress.Flagged(
                    new HardwareAddress(datagrams.queuePair.number(), plan.gid()), plan.connects());
            medium = owned.add(plan.multicasts() ? new Groups(this) : new Peers(this));
            connections = plan.connects() ? owned.add(new Connections(this)) : null;
        } catch (RdmaException | RuntimeException e) {
            owned.close();
            throw e;
        }
        neighbours = new Neighbours(this);
        egress = new Egress(this);
    }

    public int mtu() {
        return mtu;
    }

    public static int datagramMtuOf(Device device) {
        return (int) device.capabilities().limit(Limit.DATAGRAM_SIZE) - Packet.FRAME_HEADER;
    }

    public void setTime(long nanos) {
        now = nanos;
    }

    /** Returns how much it has done. */
    public int turn() {
        int done = datagrams.receives.poll(datagrams, PACKET_BUDGET);
        done += connections == null ? 0 : connections.receives.poll(connections, CONNECTED_BUDGET);
        done += egress.hasFramesInFlight() ? sent.poll(egress, Datagrams.SENDS + SLOTS) : 0;
        return done + egress.turn(PACKET_BUDGET, BYTE_BUDGET);
    }

    public void onEvent(Event event) {
        medium.onEvent(event);
        if (connections != null) {
            connections.onEvent(event);
        }
    }

    public void onTick() throws RdmaException {
        Optional<Failure> failure = datagrams.queuePair.failure();
        if (failure.isPresent()) {
            throw new RdmaException(failure.get());
        }
        complaints.onTick();
        medium.onTick();
        neighbours.onTick();
        if (connections != null) {
            connections.onTick();
        }
    }

    /** Asks for an event when there is work again. Returns whether a packet waits, whose deadline is sooner than a tick. */
    public boolean prepareToSleep() {
        datagrams.receives.completions.requestEvent(events);
        if (connections != null) {
            connections.receives.completions.requestEvent(events);
        }
        if (egress.isHeldUp()) {
            sent.requestEvent(events);
        } else {
            host.beforeSleep();
        }
        return egress.isHeldUp();
    }

    public void handOver() {
        sent.handOver();
        datagrams.receives.handOver();
        datagrams.queuePair.sendQueue().handOver();
        if (connections != null) {
            connections.handOver();
        }
    }

    public Map<String, Long> counters() {
        return tally.snapshot();
    }

    @Override
    public void close() {
        stations.values().forEach(station -> Datagrams.close(station.datagrams));
        owned.close();
    }
}
