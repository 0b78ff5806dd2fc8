package dev.verbena.rdmacore.adapter;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.CmStructs.PathRec;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmId;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Gid;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.SocketAddresses;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.AhAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import dev.verbena.rdmacore.ffi.VerbsStructs.PortAttr;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.NoRouteToHostException;
import java.net.SocketException;
import java.net.StandardProtocolFamily;
import java.nio.channels.DatagramChannel;
import java.util.Comparator;
import java.util.List;
import java.util.function.LongToIntFunction;
import org.jspecify.annotations.Nullable;

/** Resolves a peer's IP address to a local address of the adapter, and to an address vector. Immutable. */
public record RouteResolver(
        Libraries libraries,
        Adapter adapter,
        long context,
        @Nullable InetAddress local) {
    private static final int DISCARD_PORT = 9;
    private static final int HOP_LIMIT = 64;
    private static final int RESOLVE_MILLIS = 5000;

    /** Returns a CM ID without an event channel, whose calls block. */
    public static NativeHandle bound(Libraries libraries, InetAddress address) throws RdmaException {
        try (Arena arena = Arena.ofConfined()) {
            long own = SocketAddresses.allocate(arena, new InetSocketAddress(address, 0));
            NativeHandle id = libraries.own(libraries.createCmId(0, true), Symbol.RDMA_DESTROY_ID);
            // If this fails, the CM ID has no device.
            libraries.call(Symbol.RDMA_BIND_ADDR, id.address, own);
            return id;
        } catch (CallFailed e) {
            throw AdapterDiscovery.cannotOpen("the connection manager", AdapterDiscovery.CM_DEVICE_FILE, e);
        }
    }

    public static boolean isOn(Libraries libraries, Adapter adapter, InetAddress address) throws RdmaException {
        try (NativeHandle id = bound(libraries, address)) {
            return isOn(adapter, id.address);
        }
    }

    /** librdmacm has contexts of its own, so names are compared. */
    public static boolean isOn(Adapter adapter, long id) {
        long verbs = RdmaCmId.VERBS.get(id);
        return verbs != 0
                && RdmaCmId.PORT_NUM.get(id) == adapter.port()
                && AdapterDiscovery.nameOf(Context.DEVICE.get(verbs)).equals(adapter.kernelName());
    }

    public InetAddress sourceFor(InetAddress peer) throws RdmaException {
        InetAddress source;
        try {
            if (peer.isMulticastAddress()) {
                return sourceForGroup(peer);
            }
            source = askRoutingTable(peer);
        } catch (RdmaException e) {
            throw e;
        } catch (NoRouteToHostException | UnsupportedOperationException e) {
            throw noRoute(peer, String.valueOf(e.getMessage()));
        } catch (IOException e) {
            throw new RdmaException(
                    Reason.OUT_OF_RESOURCES,
                    "the system gives no socket to find the route to " + Addresses.format(peer) + " (" + e.getMessage()
                            + ")",
                    e);
        }
        if (local == null && !isOn(libraries, adapter, source)) {
            throw noRoute(peer, "the route leaves from " + Addresses.format(source) + ", which is not on that device");
        }
        return source;
    }

    /** A group is joined on this port, wherever the routing table would send its packets. */
    private InetAddress sourceForGroup(InetAddress group) throws IOException {
        if (local != null && local.getClass() == group.getClass()) {
            return local;
        }
        List<InetAddress> candidates = NetworkInterface.networkInterfaces()
                .flatMap(NetworkInterface::inetAddresses)
                .filter(address -> address.getClass() == group.getClass())
                .sorted(Comparator.comparing(InetAddress::isLinkLocalAddress))
                .toList();
        for (InetAddress candidate : candidates) {
            if (isOn(libraries, adapter, candidate)) {
                return candidate;
            }
        }
        throw new NoRouteToHostException("the port has no address of that IP version");
    }

    /** Connecting a datagram socket sends nothing. */
    private InetAddress askRoutingTable(InetAddress peer) throws IOException {
        if (local != null && (local instanceof Inet6Address) != (peer instanceof Inet6Address)) {
            throw new NoRouteToHostException("one is IPv4 and the other IPv6");
        }
        try (DatagramChannel probe = DatagramChannel.open(
                peer instanceof Inet6Address ? StandardProtocolFamily.INET6 : StandardProtocolFamily.INET)) {
            probe.configureBlocking(false);
            probe.bind(local == null ? null : new InetSocketAddress(local, 0));
            try {
                probe.connect(new InetSocketAddress(peer, DISCARD_PORT));
            } catch (SocketException e) {
                throw new NoRouteToHostException(e.getMessage());
            }
            return ((InetSocketAddress) probe.getLocalAddress()).getAddress();
        }
    }

    private RdmaException noRoute(InetAddress peer, String why) {
        return new RdmaException(
                Reason.NO_ROUTE,
                "no route leads through " + adapter.info().name() + " to " + Addresses.format(peer) + " (" + why
                        + "); check the address and the routing table");
    }

    public InetSocketAddress listenAddress(InetSocketAddress wanted) throws RdmaException {
        InetAddress host = wanted.getAddress();
        if (host.isAnyLocalAddress()) {
            return local == null ? wanted : new InetSocketAddress(local, wanted.getPort());
        }
        if (local != null ? local.equals(host) : isOn(libraries, adapter, host)) {
            return wanted;
        }
        throw new RdmaException(
                Reason.ADDRESS_UNAVAILABLE,
                "cannot listen on " + Addresses.format(wanted) + ": "
                        + adapter.info().name()
                        + (local != null
                                ? " is bound to " + Addresses.format(local) + "; listen there"
                                : " does not have that address; use one of its own"));
    }

    /** Fills in a zeroed {@code ibv_ah_attr}. */
    public void describe(InetAddress peer, long path) throws RdmaException {
        InetAddress source = sourceFor(peer);
        AhAttr.PORT_NUM.set(path, adapter.port());
        if (adapter.fabric() == Adapter.Fabric.INFINIBAND) {
            askSubnetManager(source, peer, path);
            return;
        }
        Gid own = gids().stream()
                .filter(gid -> gid.address().equals(source))
                .max(Comparator.comparingInt(Gid::type))
                .orElseThrow(() -> noRoute(peer, "the port has no GID for " + Addresses.format(source)));
        setGlobal(path, own, peer);
    }

    /** Fills in a zeroed {@code ibv_ah_attr} for a path from the port to itself. */
    public void describeLoopback(long path) throws RdmaException, CallFailed {
        AhAttr.PORT_NUM.set(path, adapter.port());
        AhAttr.DLID.set(path, queryPort(PortAttr.LID::get));
        Gid own = gids().stream()
                .max(Comparator.comparingInt(Gid::type))
                .orElseThrow(
                        () -> new RdmaException(Reason.NO_ROUTE, adapter.info().name() + " has no GID"));
        setGlobal(path, own, own.address());
    }

    private static void setGlobal(long path, Gid from, InetAddress to) {
        AhAttr.IS_GLOBAL.set(path, 1);
        AhAttr.SGID_INDEX.set(path, from.index());
        AhAttr.HOP_LIMIT.set(path, HOP_LIMIT);
        Gid.write(to, AhAttr.DGID.in(path));
    }

    private void askSubnetManager(InetAddress source, InetAddress peer, long path) throws RdmaException {
        try (NativeHandle id = bound(libraries, source);
                Arena arena = Arena.ofConfined()) {
            long to = SocketAddresses.allocate(arena, new InetSocketAddress(peer, 0));
            new ResolveTimeouts(RESOLVE_MILLIS)
                    .repeat(millis -> libraries.checkAndWait(Symbol.RDMA_RESOLVE_ADDR, id.address, 0, to, millis));
            libraries.checkAndWait(Symbol.RDMA_RESOLVE_ROUTE, id.address, RESOLVE_MILLIS);
            long record = RdmaCmId.PATH_REC.get(id.address);
            if (record == 0) {
                throw noRoute(peer, "the subnet manager knows no path");
            }
            AhAttr.DLID.set(path, Short.reverseBytes((short) PathRec.DLID.get(record)));
            AhAttr.SL.set(path, PathRec.SL.get(record));
            AhAttr.IS_GLOBAL.set(path, 1);
            AhAttr.HOP_LIMIT.set(path, 1);
            AhAttr.DGID.in(path).copyFrom(PathRec.DGID.in(record));
        } catch (CallFailed e) {
            throw noRoute(peer, String.valueOf(e.getMessage()));
        }
    }

    private List<Gid> gids() throws RdmaException {
        try {
            return Gid.tableOf(libraries, context, adapter.port(), queryPort(PortAttr.GID_TBL_LEN::get));
        } catch (CallFailed e) {
            throw e.during("query " + adapter.info().name());
        }
    }

    private int queryPort(LongToIntFunction member) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long port = Downcalls.allocate(arena, PortAttr.BYTES);
            libraries.check(Symbol.IBV_QUERY_PORT, context, adapter.port(), port);
            return member.applyAsInt(port);
        }
    }
}
