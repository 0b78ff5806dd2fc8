package dev.verbena.ipoib.link;

import dev.verbena.CompletionHandler;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.Status;
import dev.verbena.common.Log;
import dev.verbena.ipoib.link.Tally.Count;
import dev.verbena.ipoib.wire.Fragments;
import dev.verbena.ipoib.wire.GroupIds;
import dev.verbena.ipoib.wire.Ip;
import dev.verbena.ipoib.wire.Memberships;
import dev.verbena.ipoib.wire.Packet;
import dev.verbena.ipoib.wire.Resolution;
import java.util.ArrayDeque;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The way from the host to a queue pair. A packet that finds no room waits for a moment, and the host's others behind it. */
final class Egress implements CompletionHandler {
    /** Slots that the host's packets leave to address resolution and to fragments. */
    private static final int RESERVE = 8;

    /** Slots that busy connections leave to quiet ones. */
    private static final int RESERVE_FOR_OTHERS = 24;

    private static final int QUIET_FRAMES = 2;

    /** Once the host has had packets waiting for this long, a full connection loses its own, so that other neighbours get theirs. */
    private static final long PATIENCE_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private static final int NONE = -1;

    private final Link link;
    private final Slots slots;
    private final Packet packet = new Packet();
    private final Ip destination = new Ip();
    private final Fragments fragments;
    private final Memberships memberships;
    private final ArrayDeque<Connection> unflushed = new ArrayDeque<>();
    private int current = NONE;
    private int inFlight;
    private boolean isBusy;
    private long busySince;
    private boolean hasWarned;

    Egress(Link link) {
        this.link = link;
        slots = link.slots;
        fragments = new Fragments(link.now);
        memberships = new Memberships(link.medium::onMembership);
    }

    /** Returns how many packets it has dealt with. */
    int turn(int packets, int bytes) {
        int count = 0;
        try {
            for (int left = bytes; count < packets && left > 0 && (current != NONE || fetch()); count++) {
                if (current != NONE) {
                    if (!dispatch()) {
                        break;
                    }
                    left -= packet.length();
                    slots.release(current);
                    current = NONE;
                }
            }
        } finally {
            inFlight += link.datagrams.queuePair.sendQueue().flush();
            while (!unflushed.isEmpty()) {
                inFlight += unflushed.removeFirst().queuePair.sendQueue().flush();
            }
        }
        return count;
    }

    boolean hasFramesInFlight() {
        return inFlight > 0;
    }

    boolean isHeldUp() {
        return current != NONE || slots.available() <= RESERVE;
    }

    /** Returns whether there was a packet. A good one becomes the current. */
    private boolean fetch() {
        if (isHeldUp()) {
            return false;
        }
        int slot = slots.take();
        int length = 0;
        try {
            byte[] resumed = link.backlog.next();
            if (resumed != null) {
                slots.fill(slot, resumed);
            }
            length = resumed != null
                    ? resumed.length
                    : link.host.nextToSend(slots.memory, slots.packetAt(slot), link.mtu);
            busySince = isBusy ? busySince : link.now;
            isBusy = length > 0;
            if (length <= link.mtu && packet.wrap(slots.memory, slots.packetAt(slot), length)) {
                current = slots.hold(slot);
                slots.label(slot, packet.etherType());
                fragments.restart();
            } else if (length == link.mtu && packet.length() > length) {
                link.tally.increment(Count.DROPPED_TOO_BIG);
                warnOfMtu();
            } else if (length > 0) {
                link.tally.increment(Count.DROPPED_MALFORMED);
            }
        } finally {
            slots.release(slot);
        }
        return length > 0;
    }

    private void warnOfMtu() {
        if (!hasWarned) {
            hasWarned = true;
            Log.warn("the host sends packets above the link's MTU, which are dropped; set the interface's back to "
                    + link.mtu);
        }
    }

    /** Returns false if the packet has to wait. */
    private boolean dispatch() {
        packet.destination(destination);
        if (destination.isMulticast()) {
            memberships.read(packet);
            return send(null, null);
        }
        if (link.plan.isBroadcast(destination)) {
            return send(null, null);
        }
        Station station = link.neighbours.resolve(link.plan.nextHopTo(destination), packet);
        if (station == null) {
            return true;
        }
        if (station.sender == null
                && link.connections != null
                && link.connections.want(station)
                && packet.length() > link.datagramMtu) {
            link.tally.add(Count.DROPPED_OVERLOAD, link.backlog.hold(packet, station.held) ? 0 : 1);
            return true;
        }
        return send(station, station.sender);
    }

    /** Without a connection it goes as a datagram, and without a station to its group. */
    private boolean send(@Nullable Station station, @Nullable Connection connection) {
        int mtu = connection == null ? link.datagramMtu : connection.mtu;
        boolean fits = packet.length() <= mtu;
        if (!fits && !packet.mayBeFragmented()) {
            link.tally.increment(Count.DROPPED_TOO_BIG);
            link.complaints.tooBig(
                    packet, packet.isIpv6() ? Math.max(mtu, Packet.LEAST_IPV6_MTU) : mtu, station == null);
            return true;
        }
        do {
            if (!hasRoom(connection) || (!fits && slots.available() == 0)) {
                boolean isStuck = connection != null && link.now - busySince > PATIENCE_NANOS;
                link.tally.add(Count.DROPPED_OVERLOAD, isStuck ? 1 : 0);
                return isStuck;
            }
            int slot = fits ? slots.hold(current) : slots.take();
            slots.label(slot, packet.etherType());
            post(
                    slot,
                    fits ? packet.length() : fragments.next(packet, mtu, slots.memory, slots.packetAt(slot)),
                    station,
                    connection);
            slots.release(slot);
        } while (!fits && fragments.hasMore(packet));
        link.tally.increment(Count.PACKETS_SENT);
        link.tally.add(Count.BYTES_SENT, packet.length());
        link.tally.add(Count.PACKETS_SENT_CONNECTED, connection == null ? 0 : 1);
        link.tally.add(Count.PACKETS_FRAGMENTED, fits ? 0 : 1);
        return true;
    }

    private boolean hasRoom(@Nullable Connection connection) {
        return connection == null
                ? link.datagrams.hasRoom()
                : connection.inFlight < (slots.available() > RESERVE_FOR_OTHERS ? Connection.WINDOW : QUIET_FRAMES);
    }

    private void post(int slot, int length, @Nullable Station station, @Nullable Connection connection) {
        if (connection != null) {
            connection.inFlight++;
            connection
                    .queuePair
                    .sendQueue()
                    .send(slots.hold(slot), slots.region, slots.frameAt(slot), (long) Packet.FRAME_HEADER + length);
            if (!connection.equals(unflushed.peekLast())) {
                unflushed.add(connection);
            }
        } else if (station != null) {
            link.datagrams.send(slot, length, station.datagrams);
        } else {
            link.medium.send(slot, length, destination.isMulticast() ? destination : GroupIds.BROADCAST);
        }
    }

    /** Address resolution always goes by datagram (RFC 4755, 7), to a station or else to its group. It leaves with the next turn. */
    void sendControl(Resolution message, @Nullable Station station) {
        if (slots.available() == 0 || !link.datagrams.hasRoom()) {
            link.tally.increment(Count.DROPPED_OVERLOAD);
            return;
        }
        byte[] bytes = message.encode(station == null ? null : station.address);
        int slot = slots.take();
        slots.fill(slot, bytes);
        slots.label(slot, message.etherType());
        if (station == null) {
            link.medium.send(slot, bytes.length, message.group());
        } else {
            link.datagrams.send(slot, bytes.length, station.datagrams);
        }
        slots.release(slot);
    }

    @Override
    public void onCompletion(QueuePair queuePair, long slot, Opcode opcode, Status status, long length, int immediate) {
        inFlight--;
        slots.release((int) slot);
        link.tally.add(Count.DROPPED_UNSENT, status == Status.SUCCESS ? 0 : 1);
        if (queuePair.attachment() instanceof Connection connection) {
            connection.inFlight--;

            connection.activeAt = link.now;
        }
    }
}
