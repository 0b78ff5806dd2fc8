package dev.verbena.rdmacore;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.Cm.CmId;
import dev.verbena.rdmacore.Cm.RdmaCmEvent;
import dev.verbena.rdmacore.Cm.UdParam;
import dev.verbena.rdmacore.Verbs.AhAttr;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** A multicast group that the port has joined, through the subnet manager or by IGMP. */
final class Membership {
    private final Handle id;
    private final MemorySegment path = Arena.ofAuto().allocate(AhAttr.BYTES, Long.BYTES);

    /** Blocks until the fabric has answered. */
    Membership(NativeDevice device, InetAddress group) throws RdmaException {
        InetAddress local = device.routes.sourceFor(group);
        Libraries libraries = device.libraries;
        id = Routes.bound(libraries, local);
        try (Arena arena = Arena.ofConfined()) {
            libraries
                    .call(
                            Symbol.RDMA_JOIN_MULTICAST,
                            id.address,
                            SocketAddresses.allocate(arena, new InetSocketAddress(group, 0)),
                            0)
                    .check();
            path.copyFrom(UdParam.AH_ATTR.in(RdmaCmEvent.UD.address(CmId.EVENT.get(id.address))));
        } catch (CallFailed e) {
            id.release();
            throw e.during("join " + Addresses.format(group));
        }
    }

    /** Returns the address of the group's {@code ibv_ah_attr}. */
    long path() {
        return path.address();
    }

    Calls.Result setAttached(Libraries libraries, long queuePair, boolean attached) {
        return libraries.call(
                attached ? Symbol.IBV_ATTACH_MCAST : Symbol.IBV_DETACH_MCAST,
                queuePair,
                AhAttr.DGID.address(path()),
                AhAttr.DLID.get(path()));
    }

    void close() {
        id.release();
    }
}
