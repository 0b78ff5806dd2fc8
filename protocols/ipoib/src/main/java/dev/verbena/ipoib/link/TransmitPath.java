package dev.verbena.ipoib.link;

import dev.verbena.CompletionHandler;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import dev.verbena.common.Log;
import dev.verbena.ipoib.wire.ArpNdMessage;
import dev.verbena.ipoib.wire.Fragmenter;
import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPacket;
import dev.verbena.ipoib.wire.MembershipReports;
import dev.verbena.ipoib.wire.MulticastGids;
import java.util.ArrayDeque;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Moves packets from the host to a queue pair. If the queue pair has no room, the packet waits briefly and blocks the host's later
 * packets.
 */
final class TransmitPath implements CompletionHandler {
    /** Slots that the host's packets leave to address resolution and to fragments. */
    private static final int RESERVE = 8;

    /** Slots that busy connections leave to quiet ones. */
    private static final int RESERVE_FOR_OTHERS = 24;

    private static final int QUIET_FRAMES = 2;

    /**
     * Once the host has had packets waiting for this long, a full connection drops its packets, so that those for other neighbours
     * get through.
     */
    private static final long MAX_BLOCKED_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private static final int NONE = -1;

    private final LinkEngine link;
    private final SendBufferPool sendBuffers;
    private final IpPacket packet = new IpPacket();
    private final IpAddress destination = new IpAddress();
    private final Fragmenter fragments;
    private final MembershipReports memberships;
    private final ArrayDeque<RcConnection> unflushed = new ArrayDeque<>();
    private int current = NONE;
    private int inFlight;
    private boolean isBusy;
    private long busySince;
    private boolean hasWarned;

    TransmitPath(LinkEngine link) {
        this.link = link;
        sendBuffers = link.sendBuffers;
        fragments = new Fragmenter(link.now);
        memberships = new MembershipReports(link.multicast::onMembership);
    }

    /** Returns how many packets it has dealt with. */
    int poll(int packets, int bytes) {
        int count = 0;
        try {
            for (int left = bytes; count < packets && left > 0 && (current != NONE || fetch()); count++) {
                if (current != NONE) {
                    if (!dispatch()) {
                        break;
                    }
                    left -= packet.length();
                    sendBuffers.release(current);
                    current = NONE;
                }
            }
        } finally {
            inFlight += link.ud.queuePair.sendQueue().flush();
            while (!unflushed.isEmpty()) {
                inFlight += unflushed.removeFirst().queuePair.sendQueue().flush();
            }
        }
        return count;
    }

    boolean hasFramesInFlight() {
        return inFlight > 0;
    }

    boolean isBlocked() {
        return current != NONE || sendBuffers.available() <= RESERVE;
    }

    /** Returns whether there was a packet. A good one becomes the current. */
    private boolean fetch() {
        if (isBlocked()) {
            return false;
        }
        int slot = sendBuffers.take();
        int length = 0;
        try {
            byte[] resumed = link.pending.takeFrom(link.pending.ready);
            if (resumed != null) {
                sendBuffers.fill(slot, resumed);
            }
            length = resumed != null
                    ? resumed.length
                    : link.host.nextToSend(sendBuffers.memory, sendBuffers.packetAt(slot), link.mtu);
            busySince = isBusy ? busySince : link.now;
            isBusy = length > 0;
            if (length <= link.mtu && packet.wrap(sendBuffers.memory, sendBuffers.packetAt(slot), length)) {
                current = sendBuffers.retain(slot);
                sendBuffers.putHeader(slot, packet.etherType());
                fragments.restart();
            } else if (length == link.mtu && packet.length() > length) {
                link.count(LinkCounter.DROPPED_TOO_BIG);
                warnOfMtu();
            } else if (length > 0) {
                link.count(LinkCounter.DROPPED_MALFORMED);
            }
        } finally {
            sendBuffers.release(slot);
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
        }
        if (destination.isMulticast() || link.config.isBroadcast(destination)) {
            return send(null, null);
        }
        RemoteInterface remote = link.neighbours.resolve(link.config.nextHopTo(destination), packet);
        if (remote == null) {
            return true;
        }
        if (remote.sender == null
                && link.connections != null
                && link.connections.ensureConnecting(remote)
                && packet.length() > link.datagramMtu) {
            link.count(LinkCounter.DROPPED_OVERLOAD, link.pending.hold(packet, remote.held) ? 0 : 1);
            return true;
        }
        return send(remote, remote.sender);
    }

    /** Without a connection it goes as a datagram, and without a remote interface to its group. */
    private boolean send(@Nullable RemoteInterface remote, @Nullable RcConnection connection) {
        int mtu = connection == null ? link.datagramMtu : connection.mtu;
        boolean fits = packet.length() <= mtu;
        if (!fits && !packet.mayBeFragmented()) {
            link.count(LinkCounter.DROPPED_TOO_BIG);
            link.icmpErrors.tooBig(
                    packet, packet.isIpv6() ? Math.max(mtu, IpPacket.LEAST_IPV6_MTU) : mtu, remote == null);
            return true;
        }
        do {
            if (!hasRoom(connection) || (!fits && sendBuffers.available() == 0)) {
                boolean isStuck = connection != null && link.now - busySince > MAX_BLOCKED_NANOS;
                link.count(LinkCounter.DROPPED_OVERLOAD, isStuck ? 1 : 0);
                return isStuck;
            }
            int slot = fits ? sendBuffers.retain(current) : sendBuffers.take();
            sendBuffers.putHeader(slot, packet.etherType());
            int length = fits
                    ? packet.length()
                    : fragments.next(packet, mtu, sendBuffers.memory, sendBuffers.packetAt(slot));
            post(slot, length, remote, connection);
            sendBuffers.release(slot);
        } while (!fits && fragments.hasMore(packet));
        link.count(LinkCounter.PACKETS_SENT);
        link.count(LinkCounter.BYTES_SENT, packet.length());
        link.count(LinkCounter.PACKETS_SENT_CONNECTED, connection == null ? 0 : 1);
        link.count(LinkCounter.PACKETS_FRAGMENTED, fits ? 0 : 1);
        return true;
    }

    private boolean hasRoom(@Nullable RcConnection connection) {
        return connection == null
                ? link.ud.hasRoom()
                : connection.inFlight
                        < (sendBuffers.available() > RESERVE_FOR_OTHERS ? RcConnection.WINDOW : QUIET_FRAMES);
    }

    private void post(int slot, int length, @Nullable RemoteInterface remote, @Nullable RcConnection connection) {
        if (connection != null) {
            connection.inFlight++;
            SendQueue queue = connection.queuePair.sendQueue();
            long frameLength = (long) IpPacket.FRAME_HEADER + length;
            queue.send(sendBuffers.retain(slot), sendBuffers.region, sendBuffers.frameAt(slot), frameLength);
            if (!connection.equals(unflushed.peekLast())) {
                unflushed.add(connection);
            }
        } else if (remote != null) {
            link.ud.send(slot, length, remote.udDestination);
        } else {
            link.multicast.send(slot, length, destination.isMulticast() ? destination : MulticastGids.BROADCAST);
        }
    }

    /**
     * Address resolution always goes by datagram (RFC 4755, 7), to a remote interface or else to a group. The next poll flushes the
     * message.
     */
    void sendControl(ArpNdMessage message, @Nullable RemoteInterface remote) {
        if (sendBuffers.available() == 0 || !link.ud.hasRoom()) {
            link.count(LinkCounter.DROPPED_OVERLOAD);
            return;
        }
        byte[] bytes = message.encode(remote == null ? null : remote.address);
        int slot = sendBuffers.take();
        sendBuffers.fill(slot, bytes);
        sendBuffers.putHeader(slot, message.etherType());
        if (remote == null) {
            link.multicast.send(slot, bytes.length, message.group());
        } else {
            link.ud.send(slot, bytes.length, remote.udDestination);
        }
        sendBuffers.release(slot);
    }

    @Override
    public void onCompletion(QueuePair queuePair, long slot, Opcode opcode, Status status, long length, int immediate) {
        inFlight--;
        sendBuffers.release((int) slot);
        link.count(LinkCounter.DROPPED_UNSENT, status == Status.SUCCESS ? 0 : 1);
        if (queuePair.attachment() instanceof RcConnection connection) {
            connection.inFlight--;

            connection.activeAt = link.now;
        }
    }
}
