package dev.verbena.roce.cm;

import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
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
public final class PathMtuProbes {
    public static final int QPN = 0;

    /** Its packets fit the 1,280 bytes that IPv6 demands of every link, and that tunnels keep to. */
    static final int SAFE_MTU = 1024;

    private static final int MAX_REMEMBERED = 1024;
    private static final MemorySegment PADDING = MemorySegment.ofArray(new byte[Packet.MAX_MTU]);

    private final PortDevice device;
    private final SequencedSet<Long> arrived = new LinkedHashSet<>();

    PathMtuProbes(PortDevice device) {
        this.device = device;
    }

    private boolean isNeeded(UdpAddress peer, int mtu) {
        return mtu > SAFE_MTU && !peer.host().isLoopbackAddress() && !peer.hasHostOf(device.port.address());
    }

    /** Sends a probe if one is needed. Returns false if the system refuses it, as it does when it knows the path to be narrower. */
    boolean send(UdpAddress peer, long transactionId, int mtu) {
        if (!isNeeded(peer, mtu)) {
            return true;
        }
        device.packetWriter.flush();
        device.packetWriter
                .putBth(BthOpcode.WRITE_ONLY_WITH_IMMEDIATE, QPN, 0, mtu)
                .putReth(transactionId, 0, mtu)
                .putInt(0)
                .put(PADDING, 0, mtu)
                .finish(peer);
        return device.packetWriter.flushUnfragmented();
    }

    /** Takes a packet for queue pair 0. Returns false if it is no probe. */
    public boolean deliver(Packet packet) {
        if (packet.opcode() != BthOpcode.WRITE_ONLY_WITH_IMMEDIATE
                || packet.virtualAddress() >>> Integer.SIZE != Mad.VERBENA_MAGIC) {
            return false;
        }
        if (arrived.add(packet.virtualAddress()) && arrived.size() > MAX_REMEMBERED) {
            arrived.removeFirst();
        }
        return true;
    }

    /** Returns whether a REQ asks for an MTU that its path has failed to carry. Other makers' devices send no probes. */
    boolean isMissing(Mad request, UdpAddress peer) {
        return request.isFromVerbena()
                && isNeeded(peer, CmField.mtuOf(request.get(CmField.REQ_PATH_MTU)))
                && !arrived.contains(request.transactionId());
    }
}
