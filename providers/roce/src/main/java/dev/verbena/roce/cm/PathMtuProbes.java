package dev.verbena.roce.cm;

import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.PortShard;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.net.UdpAddress;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashSet;
import java.util.SequencedSet;

/**
 * Finds out whether a path carries jumbo packets, before a connection settles on its path MTU. As in RFC 8899, no ICMP is
 * needed.
 *
 * <p>A probe is the longest packet of that MTU: an RDMA Write with immediate data. It goes to QP 0, which RoCE lacks, so every
 * other device drops it. It is sent just before a REQ, with the REQ's transaction ID as the RETH's virtual address. If the
 * probe of a Verbena REQ did not arrive, the listener sends a REJ that names a smaller MTU.
 */
public final class PathMtuProbes {
    public static final int QPN = 0;

    /** Packets of this MTU fit the 1,280 bytes that IPv6 demands of every link, and that tunnels keep to. */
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
    boolean send(PortShard shard, UdpAddress peer, long transactionId, int mtu) {
        if (!isNeeded(peer, mtu)) {
            return true;
        }
        shard.packetWriter.flush();
        shard.packetWriter
                .putBth(BthOpcode.WRITE_ONLY_WITH_IMMEDIATE, QPN, 0, mtu)
                .putReth(transactionId, 0, mtu)
                .putInt(0)
                .put(PADDING, 0, mtu)
                .finish(peer);
        return shard.packetWriter.flushUnfragmented();
    }

    /** Handles a packet for QP 0. Returns false if it is not a probe. */
    public boolean deliver(Packet packet) {
        if (packet.opcode() != BthOpcode.WRITE_ONLY_WITH_IMMEDIATE
                || packet.isUc()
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
