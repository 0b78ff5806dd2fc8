package dev.verbena.rdmacore;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.adapter.Adapter;
import dev.verbena.rdmacore.adapter.RouteResolver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmEvent;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmId;
import dev.verbena.rdmacore.ffi.CmStructs.UdParam;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Gid;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.SocketAddresses;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.AhAttr;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.StandardProtocolFamily;
import java.nio.channels.DatagramChannel;

/** A multicast group that the port has joined, through the subnet manager or by IGMP or MLD. */
final class MulticastMembership {
    private final Runnable leave;
    private final MemorySegment path = Arena.ofAuto().allocate(AhAttr.BYTES, Long.BYTES);

    /** Blocks until the fabric has answered. */
    MulticastMembership(NativeDevice device, InetAddress group) throws RdmaException {
        InetAddress local = device.routes.sourceFor(group);
        leave = device.adapter.fabric() == Adapter.Fabric.ROCE && group instanceof Inet6Address
                ? joinBySocket(local, group)
                : joinByManager(device.libraries, local, group);
    }

    /** On RoCE, Linux's connection manager joins only IPv4 groups. An IPv6 group is its own GID. */
    private Runnable joinBySocket(InetAddress local, InetAddress group) throws RdmaException {
        Gid.write(group, AhAttr.DGID.in(path()));
        try {
            NetworkInterface link = NetworkInterface.getByInetAddress(local);
            if (link == null) {
                throw new SocketException("no interface has " + Addresses.format(local));
            }
            DatagramChannel socket = DatagramChannel.open(StandardProtocolFamily.INET6);
            try {
                socket.join(group, link);
            } catch (IOException e) {
                close(socket);
                throw e;
            }
            return () -> close(socket);
        } catch (IOException e) {
            throw new RdmaException(
                    Reason.DEVICE_ERROR, "cannot join " + Addresses.format(group) + " (" + e.getMessage() + ")", e);
        }
    }

    private static void close(DatagramChannel socket) {
        try {
            socket.close();
        } catch (IOException goneAnyway) {
            // Linux frees the descriptor even so.
        }
    }

    private Runnable joinByManager(Libraries libraries, InetAddress local, InetAddress group) throws RdmaException {
        NativeHandle id = RouteResolver.bound(libraries, local);
        try (Arena arena = Arena.ofConfined()) {
            long address = SocketAddresses.allocate(arena, new InetSocketAddress(group, 0));
            libraries.checkAndWait(Symbol.RDMA_JOIN_MULTICAST, id.address, address, 0);
            path.copyFrom(UdParam.AH_ATTR.in(RdmaCmEvent.UD.address(RdmaCmId.EVENT.get(id.address))));
            return id::close;
        } catch (CallFailed e) {
            id.close();
            throw e.during("join " + Addresses.format(group));
        }
    }

    /** Returns the address of the group's {@code ibv_ah_attr}. */
    long path() {
        return path.address();
    }

    Downcalls.Result setAttached(Libraries libraries, long queuePair, boolean attached) {
        return libraries.call(
                attached ? Symbol.IBV_ATTACH_MCAST : Symbol.IBV_DETACH_MCAST,
                queuePair,
                AhAttr.DGID.address(path()),
                AhAttr.DLID.get(path()));
    }

    void close() {
        leave.run();
    }
}
