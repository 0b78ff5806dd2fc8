package dev.verbena.roce;

import dev.verbena.Destination;
import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.roce.cm.Mad;
import dev.verbena.roce.cm.PathMtuProbes;
import dev.verbena.roce.port.RoceQueuePair;
import dev.verbena.roce.rc.RcQueuePair;
import dev.verbena.roce.wire.Icrc;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Incoming;
import java.net.InetAddress;
import java.nio.ByteBuffer;

/**
 * Checks the length, ICRC and BTH of each arriving datagram, and hands the packet to its destination QP, to a multicast group,
 * or to the CM. A packet that fails is dropped, and counted by cause. Called under the worker's lock, by whichever thread
 * reads the sockets.
 */
final class PacketDispatcher implements DatagramPort.Receiver {
    private final RoceDevice device;
    private final Icrc icrc = new Icrc();
    private final Packet packet = new Packet();

    PacketDispatcher(RoceDevice device) {
        this.device = device;
    }

    @Override
    public void onDatagram(Incoming datagram) {
        if (!Packet.hasValidLength(datagram.length())) {
            device.count(Counter.DROPPED_MALFORMED, 1);
        } else if (!icrc.isIntact(datagram)) {
            device.count(Counter.DROPPED_CORRUPT, 1);
        } else if (!packet.wrap(datagram)) {
            device.count(Counter.DROPPED_MALFORMED, 1);
        } else if (!deliver(datagram)) {
            device.count(Counter.DROPPED_MISADDRESSED, 1);
        }
    }

    private boolean deliver(Incoming datagram) {
        int destQpn = packet.destQpn();
        if (!packet.isInDefaultPartition()) {
            // A BthToken changes the P_Key, so an RC queue pair may still accept this packet.
            return datagram.to().equals(device.port.address())
                    && device.firstWorker().findQueuePair(destQpn) instanceof RcQueuePair rc
                    && rc.deliver(packet, datagram);
        }
        if (!datagram.to().equals(device.port.address())) {
            return destQpn == Destination.MULTICAST && device.groups.deliver(packet, datagram);
        }
        if (destQpn == Mad.QPN) {
            return device.manager.deliver(packet, datagram.from());
        }
        if (destQpn == PathMtuProbes.QPN) {
            return device.manager.probes.deliver(packet);
        }
        return device.firstWorker().findQueuePair(destQpn) instanceof RoceQueuePair queuePair
                && queuePair.deliver(packet, datagram);
    }

    @Override
    public void onPause() {
        device.transmitScheduler.runRound();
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
