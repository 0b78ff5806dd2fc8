package dev.verbena.roce;

import dev.verbena.soft.net.UdpAddress;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashSet;
import java.util.SequencedSet;

/**
 * Finds out whether a path carries jumbo packets, before a connection settles on its MTU. A probe is the longest packet of
 * that MTU, a Write with immediate data, for queue pair 0, which RoCE lacks and so every other device drops. It travels just ahead of a REQ, and
 * its address is that REQ's transaction ID. A listener rejects Verbena's REQ with a smaller MTU if its probe did not arrive. So no ICMP is
 * needed, as in RFC 8899.
 */
final class PathMtuProbes {
    static final int QUEUE_PAIR = 0;

    /** Its packets fit the 1,280 bytes that IPv6 demands of every link, and that tunnels keep to. */
    static final int SAFE_MTU = 1024;

    private static final int MAX_REMEMBERED = 1024;
    private static final MemorySegment PADDING = MemorySegment.ofArray(new byte[Packet.MAX_MTU]);

    private final RoceDevice device;
    private final SequencedSet<Long> arrived = new LinkedHashSet<>();

    PathMtuProbes(RoceDevice device) {
        this.device = device;
    }

    private boolean isNeeded(UdpAddress peer, int mtu) {
        return mtu > SAFE_MTU && !peer.host().isLoopbackAddress() && !peer.hasHostOf(device.port.address());
    }

    /** Sends a probe if one is needed. Returns false if the system refuses it, as it does when it knows the path to be narrower. */
    boolean send(UdpAddress peer, long transaction, int mtu) {
        if (!isNeeded(peer, mtu)) {
            return true;
        }
        device.emitter.flush();
        device.emitter
                .start(Operation.WRITE_ONLY_WITH_IMMEDIATE, QUEUE_PAIR, 0, mtu)
                .putRange(transaction, 0, mtu)
                .putInt(0)
                .put(PADDING, 0, mtu)
                .finish(peer);
        return device.emitter.flushUnfragmented();
    }

    /** Takes a packet for queue pair 0. Returns false if it is no probe. */
    boolean deliver(Packet packet) {
        if (packet.operation() != Operation.WRITE_ONLY_WITH_IMMEDIATE
                || packet.address() >>> Integer.SIZE != Mad.MARK) {
            return false;
        }
        if (arrived.add(packet.address()) && arrived.size() > MAX_REMEMBERED) {
            arrived.removeFirst();
        }
        return true;
    }

    /** Returns whether a REQ asks for an MTU that its path has failed to carry. Other makers' devices send no probes. */
    boolean isMissing(Mad request, UdpAddress peer) {
        return request.isFromVerbena()
                && isNeeded(peer, Field.mtuOf(request.get(Field.REQ_MTU)))
                && !arrived.contains(request.transaction());
    }
}
