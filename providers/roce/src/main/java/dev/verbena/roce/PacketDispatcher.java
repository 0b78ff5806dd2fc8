package dev.verbena.roce;

import static dev.verbena.soft.net.ReusePortGroup.instruction;
import static dev.verbena.soft.net.ReusePortGroup.skipUnlessEqual;

import dev.verbena.Destination;
import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.roce.cm.Mad;
import dev.verbena.roce.cm.PathMtuProbes;
import dev.verbena.roce.port.PortShard;
import dev.verbena.roce.port.RoceQueuePair;
import dev.verbena.roce.rc.RcQueuePair;
import dev.verbena.roce.ud.MulticastGroups;
import dev.verbena.roce.wire.Icrc;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.LockedTask;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.DatagramQueue;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.ReusePortGroup;
import java.net.InetAddress;
import java.nio.ByteBuffer;

/**
 * Checks the length, ICRC and BTH of each arriving datagram, and hands the packet to its destination QP, to a multicast group,
 * or to the CM. A packet that fails is dropped, and counted by cause. Each worker has one, which runs under its lock.
 *
 * <p>A QPN names its worker, and QP 0 and QP 1 are the first worker's. A packet for another worker is forwarded to it.
 */
final class PacketDispatcher implements DatagramPort.Receiver {
    final MulticastGroups groups;

    private final RoceDevice device;
    private final PortShard shard;
    private final DatagramQueue forwarded = new DatagramQueue(Packet.MAX_MTU + Packet.MAX_OVERHEAD);
    private final LockedTask takeForwarded = new LockedTask(() -> forwarded.drainTo(this));
    private final Icrc icrc = new Icrc();
    private final Packet packet = new Packet();

    /** A bit for each worker that has been forwarded packets since the last pause. */
    private long forwardedTo;

    PacketDispatcher(RoceDevice device, PortShard shard) {
        this.device = device;
        this.shard = shard;
        groups = new MulticastGroups(device, shard);
    }

    /** Steers by the BTH's destination QPN. A DREQ goes by the QPN inside it, so that it does not overtake the connection's last packets. */
    static ReusePortGroup newSocketGroup(int numbersPerWorker) {
        return new ReusePortGroup(
                instruction(ReusePortGroup.LOAD_WORD, 4),
                instruction(ReusePortGroup.AND, Packet.MASK_24),
                skipUnlessEqual(Mad.QPN, 4),
                // Any other attribute ID is small enough to pass for a QPN of the first worker.
                instruction(ReusePortGroup.LOAD_HALF, Mad.ATTRIBUTE_ID_IN_PACKET),
                skipUnlessEqual(Mad.Type.DREQ.attributeId, 2),
                instruction(ReusePortGroup.LOAD_WORD, Mad.DREQ_QPN_IN_PACKET),
                instruction(ReusePortGroup.SHIFT_RIGHT, Byte.SIZE),
                instruction(ReusePortGroup.DIVIDE, numbersPerWorker));
    }

    @Override
    public void onDatagram(Incoming datagram) {
        if (!Packet.hasValidLength(datagram.length())) {
            shard.worker.count(Counter.DROPPED_MALFORMED, 1);
        } else if (device.workerCount() > 1 && forward(datagram)) {
            return;
        } else if (!icrc.isIntact(datagram)) {
            shard.worker.count(Counter.DROPPED_CORRUPT, 1);
        } else if (!packet.wrap(datagram)) {
            shard.worker.count(Counter.DROPPED_MALFORMED, 1);
        } else if (!deliver(datagram)) {
            shard.worker.count(Counter.DROPPED_MISADDRESSED, 1);
        }
    }

    /** Returns false if the datagram is this worker's. */
    private boolean forward(Incoming datagram) {
        int owner = device.workerOf(datagram.bytes().getInt(datagram.offset() + 4) & Packet.MASK_24);
        if (owner == shard.worker.index() || !datagram.to().equals(device.port.address())) {
            return false;
        }
        forwardedTo |= 1L << owner;
        boolean isQueued = device.dispatchers.get(owner).forwarded.offer(datagram);
        shard.worker.count(isQueued ? Counter.WIRE_FORWARDED : Counter.DROPPED_UNFORWARDED, 1);
        return true;
    }

    private boolean deliver(Incoming datagram) {
        int destQpn = packet.destQpn();
        if (!packet.isInDefaultPartition()) {
            // A BthToken changes the P_Key, so an RC queue pair may still accept this packet.
            return datagram.to().equals(device.port.address())
                    && shard.worker.findQueuePair(destQpn) instanceof RcQueuePair rc
                    && rc.deliver(packet, datagram);
        }
        if (!datagram.to().equals(device.port.address())) {
            return destQpn == Destination.MULTICAST && groups.deliver(packet, datagram);
        }
        if (destQpn == Mad.QPN) {
            return device.manager.deliver(packet, datagram.from());
        }
        if (destQpn == PathMtuProbes.QPN) {
            return device.manager.probes.deliver(packet);
        }
        return shard.worker.findQueuePair(destQpn) instanceof RoceQueuePair queuePair
                && queuePair.deliver(packet, datagram);
    }

    @Override
    public void onPause() {
        shard.transmitScheduler.runRound();
        while (forwardedTo != 0) {
            PacketDispatcher owner = device.dispatchers.get(Long.numberOfTrailingZeros(forwardedTo));
            forwardedTo &= forwardedTo - 1;
            owner.shard.worker.submit(owner.takeForwarded);
        }
    }

    @Override
    public void onPortUnreachable(Incoming datagram) {
        if (datagram.length() >= Packet.BTH_BYTES) {
            ByteBuffer bytes = datagram.bytes();
            device.manager.onPortUnreachable(
                    datagram.from(),
                    bytes.getInt(datagram.offset() + 4) & Packet.MASK_24,
                    bytes.getInt(datagram.offset() + 8) & Packet.MASK_24);
        }
    }

    @Override
    public void onReset(InetAddress peer) {
        device.abortQueuePairs(
                queuePair -> queuePair instanceof RcQueuePair rc && rc.isConnectedTo(peer),
                new Failure(Reason.CONNECTION_LOST, "the connection was reset by a fault"));
    }
}
