package dev.verbena.soft.net;

import static dev.verbena.soft.net.LinuxSockets.IPPROTO_IP;
import static dev.verbena.soft.net.LinuxSockets.SOL_SOCKET;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;

/** Opens the descriptor of a {@link LinuxPort}. */
final class UdpSockets {
    private static final int SO_SNDBUF = 7;
    private static final int SO_RCVBUF = 8;
    private static final int SO_ATTACH_REUSEPORT_CBPF = 51;
    private static final int IP_MTU_DISCOVER = 10;
    private static final int IP_RECVERR = 11;
    private static final int IP_MULTICAST_IF = 32;
    private static final int IP_ADD_MEMBERSHIP = 35;
    private static final int IP_MULTICAST_ALL = 49;
    private static final int IPPROTO_IPV6 = 41;
    private static final int IPV6_MULTICAST_IF = 17;
    private static final int IPV6_JOIN_GROUP = 20;
    private static final int IPV6_MTU_DISCOVER = 23;
    private static final int IPV6_RECVERR = 25;
    private static final int PMTUDISC_WANT = 1;
    private static final int PMTUDISC_DO = 2;
    private static final int UDP_NO_CHECK6_RX = 102;

    private final Libc libc;
    private final LinuxSockets sockets;
    private final MemorySegment scratch;

    UdpSockets(Arena arena, Libc libc, LinuxSockets sockets) {
        this.sockets = sockets;
        this.libc = libc;
        scratch = arena.allocate(SocketAddresses.MAX_BYTES, 8);
    }

    /** If {@code local} is a group, the socket joins it on the interface of {@code host}. */
    Bound bind(InetAddress host, UdpAddress local, DatagramPort.Options options) throws IOException {
        ReusePortGroup sharers = options.group();
        boolean offload = options.offload();
        int link = SocketNetwork.interfaceOf(host).getIndex();
        int socket = sockets.open(host, LinuxSockets.SOCK_DGRAM);
        try {
            boolean group = local.host().isMulticastAddress();
            sockets.setOption(socket, SOL_SOCKET, LinuxSockets.SO_REUSEADDR, group ? 1 : 0);
            sockets.setOption(
                    socket, SOL_SOCKET, LinuxSockets.SO_REUSEPORT, sharers == null || sharers.isEmpty() ? 0 : 1);
            sockets.setOption(socket, SOL_SOCKET, SO_RCVBUF, SocketNetwork.DATAGRAM_BUFFER_BYTES);
            sockets.setOption(socket, SOL_SOCKET, SO_SNDBUF, SocketNetwork.DATAGRAM_BUFFER_BYTES);
            libc.check(forbidFragments(socket, local, true));
            if (local.isIpv6()) {
                sockets.setOption(socket, IPPROTO_IPV6, IPV6_RECVERR, 1);
                // RoCE has a checksum of its own, and Linux leaves UDP's at 0.
                sockets.setOption(socket, Messages.SOL_UDP, UDP_NO_CHECK6_RX, 1);
            } else {
                sockets.setOption(socket, IPPROTO_IP, IP_RECVERR, 1);
                sockets.setOption(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0);
            }
            sockets.bind(socket, local.toBindOn(link));
            useInterface(socket, local, link, group);
            boolean segments = offload && sockets.setOption(socket, Messages.SOL_UDP, Messages.UDP_SEGMENT, 0) == 0;
            sockets.setOption(socket, Messages.SOL_UDP, Messages.UDP_GRO, offload ? 1 : 0);
            if (sharers != null) {
                steer(socket, sharers.add(options.key()));
            }
            return new Bound(
                    socket, local.withPort(sockets.localAddress(socket).getPort()), segments, receiveRoom(socket));
        } catch (IOException e) {
            sockets.close(socket);
            throw e;
        }
    }

    /** Opens a bound socket's port to the rest of its group. The kernel refuses the program until the group has two sockets. */
    private void steer(int socket, long[] program) throws IOException {
        libc.check(sockets.setOption(socket, SOL_SOCKET, LinuxSockets.SO_REUSEPORT, 1));
        try (Arena arena = Arena.ofConfined()) {
            // struct sock_fprog
            scratch.set(JAVA_LONG, 0, program.length);
            scratch.set(
                    JAVA_LONG,
                    Long.BYTES,
                    arena.allocateFrom(JAVA_LONG, program).address());
            libc.call(Libc.SETSOCKOPT, socket, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, scratch.address(), 2 * Long.BYTES);
        }
    }

    /** Returns as {@link Libc#call} does. */
    int forbidFragments(int socket, UdpAddress local, boolean forbid) {
        int mode = forbid ? PMTUDISC_DO : PMTUDISC_WANT;
        return local.isIpv6()
                ? sockets.setOption(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, mode)
                : sockets.setOption(socket, IPPROTO_IP, IP_MTU_DISCOVER, mode);
    }

    /** Joins a group on an interface, or has the datagrams for groups leave by it. */
    private void useInterface(int socket, UdpAddress local, int link, boolean joins) throws IOException {
        if (local.isIpv6() && !joins) {
            sockets.setOption(socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, link);
            return;
        }
        // struct ipv6_mreq, or struct ip_mreqn
        byte[] group = local.host().getAddress();
        int linkAt = local.isIpv6() ? 16 : 8;
        scratch.fill((byte) 0).copyFrom(MemorySegment.ofArray(group));
        scratch.set(JAVA_INT, linkAt, link);
        int level = local.isIpv6() ? IPPROTO_IPV6 : IPPROTO_IP;
        int option = local.isIpv6() ? IPV6_JOIN_GROUP : joins ? IP_ADD_MEMBERSHIP : IP_MULTICAST_IF;
        libc.check(libc.call(Libc.SETSOCKOPT, socket, level, option, scratch.address(), linkAt + Integer.BYTES));
    }

    /** The kernel reports twice what it granted, and may charge a datagram a little over twice its size. */
    private int receiveRoom(int socket) throws IOException {
        scratch.set(JAVA_INT, Integer.BYTES, Integer.BYTES);
        libc.check(libc.call(
                Libc.GETSOCKOPT, socket, SOL_SOCKET, SO_RCVBUF, scratch.address(), scratch.address() + Integer.BYTES));
        return scratch.get(JAVA_INT, 0) / 5 * 2;
    }

    /** {@code segments} says whether the kernel takes GSO batches from it. */
    record Bound(int socket, UdpAddress local, boolean segments, int receiveRoom) {}
}
