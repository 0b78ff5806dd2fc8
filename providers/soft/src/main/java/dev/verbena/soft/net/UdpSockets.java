package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;

/** Opens the descriptor of a {@link LinuxPort}. */
final class UdpSockets {
    private static final int SOCK_DGRAM = 2;
    private static final int SOL_SOCKET = 1;
    private static final int SO_REUSEADDR = 2;
    private static final int SO_SNDBUF = 7;
    private static final int SO_RCVBUF = 8;
    private static final int SO_REUSEPORT = 15;
    private static final int SO_ATTACH_REUSEPORT_CBPF = 51;
    private static final int IPPROTO_IP = 0;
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
    private final MemorySegment scratch;

    UdpSockets(Arena arena, Libc libc) {
        this.libc = libc;
        scratch = arena.allocate(SocketAddresses.MAX_BYTES, 8);
    }

    /** If {@code local} is a group, the socket joins it on the interface of {@code host}. */
    Bound bind(InetAddress host, UdpAddress local, DatagramPort.Options options) throws IOException {
        ReusePortGroup sharers = options.group();
        boolean offload = options.offload();
        int link = SocketNetwork.interfaceOf(host).getIndex();
        int socket = libc.check(
                libc.call(Libc.SOCKET, SocketAddresses.family(host), SOCK_DGRAM | Epoll.NONBLOCK | Epoll.CLOEXEC, 0));
        try {
            boolean group = local.host().isMulticastAddress();
            set(socket, SOL_SOCKET, SO_REUSEADDR, group ? 1 : 0);
            set(socket, SOL_SOCKET, SO_REUSEPORT, sharers == null || sharers.isEmpty() ? 0 : 1);
            set(socket, SOL_SOCKET, SO_RCVBUF, SocketNetwork.DATAGRAM_BUFFER_BYTES);
            set(socket, SOL_SOCKET, SO_SNDBUF, SocketNetwork.DATAGRAM_BUFFER_BYTES);
            libc.check(forbidFragments(socket, local, true));
            if (local.isIpv6()) {
                set(socket, IPPROTO_IPV6, IPV6_RECVERR, 1);
                // RoCE has a checksum of its own, and Linux leaves UDP's at 0.
                set(socket, Messages.SOL_UDP, UDP_NO_CHECK6_RX, 1);
            } else {
                set(socket, IPPROTO_IP, IP_RECVERR, 1);
                set(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0);
            }
            libc.check(libc.call(
                    Libc.BIND, socket, scratch.address(), SocketAddresses.write(local.toBindOn(link), scratch)));
            useInterface(socket, local, link, group);
            boolean segments = offload && set(socket, Messages.SOL_UDP, Messages.UDP_SEGMENT, 0) == 0;
            set(socket, Messages.SOL_UDP, Messages.UDP_GRO, offload ? 1 : 0);
            if (sharers != null) {
                steer(socket, sharers.add(options.key()));
            }
            return new Bound(socket, segments, receiveRoom(socket));
        } catch (IOException e) {
            libc.call(Libc.CLOSE, socket, 0, 0);
            throw e;
        }
    }

    /** Opens a bound socket's port to the rest of its group. The kernel refuses the program until the group has two sockets. */
    private void steer(int socket, long[] program) throws IOException {
        libc.check(set(socket, SOL_SOCKET, SO_REUSEPORT, 1));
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
                ? set(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, mode)
                : set(socket, IPPROTO_IP, IP_MTU_DISCOVER, mode);
    }

    /** Joins a group on an interface, or has the datagrams for groups leave by it. */
    private void useInterface(int socket, UdpAddress local, int link, boolean joins) throws IOException {
        if (local.isIpv6() && !joins) {
            set(socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, link);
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

    private int set(int socket, int level, int option, int value) {
        scratch.set(JAVA_INT, 0, value);
        return libc.call(Libc.SETSOCKOPT, socket, level, option, scratch.address(), Integer.BYTES);
    }

    /** {@code segments} says whether the kernel takes GSO batches from it. */
    record Bound(int socket, boolean segments, int receiveRoom) {}
}
