package dev.verbena.roce;

import dev.verbena.Destination;
import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.soft.Counter;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Incoming;
import java.net.InetAddress;
import java.nio.ByteBuffer;

/** Checks each datagram that arrives, and hands it to whom it is for. What fails is dropped, and counted by cause. */
final class Inlet implements DatagramPort.Receiver {
    private final RoceDevice device;
    private final Icrc icrc = new Icrc();
    private final Packet packet = new Packet();

    Inlet(RoceDevice device) {
        this.device = device;
    }

    @Override
    public void onDatagram(Incoming datagram) {
        if (!Packet.isPlausible(datagram.length())) {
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
        int number = packet.queuePair();
        if (!packet.isInDefaultPartition()) {
            // Its P_Key may be part of a token.
            return datagram.to().equals(device.port.address())
                    && device.findQueuePair(number) instanceof ReliableQueuePair reliable
                    && reliable.deliver(packet, datagram);
        }
        if (!datagram.to().equals(device.port.address())) {
            return number == Destination.MULTICAST && device.groups.deliver(packet, datagram);
        }
        if (number == Mad.QUEUE_PAIR) {
            return device.manager.deliver(packet, datagram.from());
        }
        if (number == PathMtuProbes.QUEUE_PAIR) {
            return device.manager.probes.deliver(packet);
        }
        return device.findQueuePair(number) instanceof RoceQueuePair queuePair && queuePair.deliver(packet, datagram);
    }

    @Override
    public void onPause() {
        device.rota.serve();
    }

    @Override
    public void onPortUnreachable(Incoming datagram) {
        if (datagram.length() >= Packet.BTH) {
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
                queuePair -> queuePair instanceof ReliableQueuePair reliable && reliable.leadsTo(peer),
                new Failure(Reason.CONNECTION_LOST, "the connection was reset by a fault"));
    }
}
