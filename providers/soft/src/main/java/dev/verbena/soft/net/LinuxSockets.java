package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** Non-blocking sockets by descriptor: TCP, and what UDP has in common with it. It reuses its native structures, so it serves one thread at a time. */
final class LinuxSockets {
    static final int SOCK_DGRAM = 2;
    static final int SOL_SOCKET = 1;
    static final int SO_REUSEADDR = 2;
    static final int SO_REUSEPORT = 15;

    private static final int SOCK_STREAM = 1;
    private static final int SO_KEEPALIVE = 9;
    private static final int SO_LINGER = 13;
    static final int IPPROTO_IP = 0;
    private static final int IP_BIND_ADDRESS_NO_PORT = 24;
    private static final int IPPROTO_TCP = 6;
    private static final int TCP_NODELAY = 1;
    private static final int TCP_MAXSEG = 2;
    private static final int TCP_KEEPIDLE = 4;
    private static final int TCP_KEEPINTVL = 5;
    private static final int TCP_KEEPCNT = 6;
    private static final int TCP_CONGESTION = 13;
    static final int MSG_NOSIGNAL = 0x4000;
    private static final int MSG_EOR = 0x80;
    private static final int SHUT_WR = 1;
    private static final int SIOCOUTQ = 0x5411;

    private static final long IOVEC_BYTES = 16;
    private static final long MSGHDR_BYTES = 56;
    private static final long MSG_IOV = 16;
    private static final long MSG_IOVLEN = 24;

    private final Libc libc;
    private final MemorySegment address;
    private final MemorySegment words;
    private final MemorySegment message;
    private final MemorySegment iovecs;

    LinuxSockets(Arena arena, Libc libc) {
        this.libc = libc;
        address = arena.allocate(SocketAddresses.MAX_BYTES, 8);
        words = arena.allocate(JAVA_INT, 2);
        iovecs = arena.allocate(IOVEC_BYTES * IoVector.MAX_PIECES, 8);
        message = arena.allocate(MSGHDR_BYTES, 8);
        message.set(JAVA_LONG, MSG_IOV, iovecs.address());
    }

    int open(InetAddress local, int type) throws IOException {
        int flags = Epoll.NONBLOCK | Epoll.CLOEXEC;
        return libc.check(libc.call(Libc.SOCKET, SocketAddresses.family(local), type | flags, 0));
    }

    /** Opens a TCP socket. Those that a listener accepts inherit its options. */
    int open(InetAddress local) throws IOException {
        int socket = open(local, SOCK_STREAM);
        setOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
        setOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
        setOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, SocketNetwork.KEEPALIVE_IDLE_SECONDS);
        setOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, SocketNetwork.KEEPALIVE_INTERVAL_SECONDS);
        setOption(socket, IPPROTO_TCP, TCP_KEEPCNT, SocketNetwork.KEEPALIVE_PROBES);
        resetOnClose(socket, true);
        return socket;
    }

    void startConnect(int socket, InetSocketAddress from, InetSocketAddress peer) throws IOException {
        // Leaves a port of 0 to connect(), which can reuse one that bind() could not.
        setOption(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
        bind(socket, from);
        finishConnect(socket, peer);
    }

    /** Calling connect() again reports how far it has come. */
    boolean finishConnect(int socket, InetSocketAddress peer) throws IOException {
        int result = libc.call(Libc.CONNECT, socket, address.address(), SocketAddresses.write(peer, address));
        if (result == -Libc.EINPROGRESS || result == -Libc.EALREADY) {
            return false;
        }
        return result == -Libc.EISCONN || libc.check(result) == 0;
    }

    void listen(int socket, InetSocketAddress local, int backlog) throws IOException {
        setOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
        bind(socket, local);
        libc.check(libc.call(Libc.LISTEN, socket, backlog, 0));
    }

    void bind(int socket, InetSocketAddress local) throws IOException {
        libc.check(libc.call(Libc.BIND, socket, address.address(), SocketAddresses.write(local, address)));
    }

    /** Returns a new socket, or -1 if no connection is waiting. */
    int accept(int listener) throws IOException {
        words.set(JAVA_INT, 0, SocketAddresses.MAX_BYTES);
        int result = libc.call(
                Libc.ACCEPT4, listener, address.address(), words.address(), Epoll.NONBLOCK | Epoll.CLOEXEC, 0);
        return isNotYet(result) || result == -Libc.ECONNABORTED ? -1 : libc.check(result);
    }

    /** Loopback has no congestion, and a system default that paces, as BBR does, only costs time there. */
    void tuneFor(int socket, InetAddress peer) {
        if (peer.isLoopbackAddress()) {
            words.setString(0, "reno");
            libc.call(Libc.SETSOCKOPT, socket, IPPROTO_TCP, TCP_CONGESTION, words.address(), "reno".length());
        }
    }

    /** Returns the peer of the socket that was just accepted. */
    InetSocketAddress acceptedFrom() throws IOException {
        return SocketAddresses.read(address);
    }

    InetSocketAddress localAddress(int socket) throws IOException {
        words.set(JAVA_INT, 0, SocketAddresses.MAX_BYTES);
        libc.check(libc.call(Libc.GETSOCKNAME, socket, address.address(), words.address()));
        return SocketAddresses.read(address);
    }

    /** Returns a count, or a negative number that tells {@link #bytesMoved} the error if {@code withErrno}. */
    int read(int socket, IoVector into, boolean withErrno) {
        return transfer(Libc.RECV, Libc.RECVMSG, socket, into, 0, withErrno);
    }

    /** Returns as {@link #read} does. With {@code endsSegment}, TCP appends no later bytes to the last segment. */
    int write(int socket, IoVector from, boolean endsSegment, boolean withErrno) {
        return transfer(Libc.SEND, Libc.SENDMSG, socket, from, MSG_NOSIGNAL | (endsSegment ? MSG_EOR : 0), withErrno);
    }

    /** Returns the segment size less TCP's options, or 0 if the socket is broken. */
    int segmentBytes(int socket) {
        words.set(JAVA_INT, Integer.BYTES, Integer.BYTES);
        int result = Libc.callWithoutErrno(
                Libc.GETSOCKOPT, socket, IPPROTO_TCP, TCP_MAXSEG, words.address(), words.address() + Integer.BYTES);
        return result < 0 ? 0 : words.get(JAVA_INT, 0);
    }

    private int transfer(
            MemorySegment single, MemorySegment vectored, int socket, IoVector vector, int flags, boolean withErrno) {
        if (vector.pieces() == 1) {
            return call(
                    single, socket, vector.memory(0).address() + vector.offset(0), vector.length(), flags, withErrno);
        }
        for (int piece = 0; piece < vector.pieces(); piece++) {
            iovecs.set(JAVA_LONG, piece * IOVEC_BYTES, vector.memory(piece).address() + vector.offset(piece));
            iovecs.set(JAVA_LONG, piece * IOVEC_BYTES + Long.BYTES, vector.length(piece));
        }
        message.set(JAVA_LONG, MSG_IOVLEN, vector.pieces());
        return call(vectored, socket, message.address(), flags, 0, withErrno);
    }

    private int call(MemorySegment function, int socket, long b, long c, long d, boolean withErrno) {
        return withErrno ? libc.call(function, socket, b, c, d, 0) : Libc.callWithoutErrno(function, socket, b, c, d);
    }

    int bytesMoved(int result) throws IOException {
        if (result == -Libc.EFAULT) {
            throw new IllegalStateException("registered memory is gone, as when a mapped file is cut short");
        }
        return isNotYet(result) ? 0 : libc.check(result);
    }

    private static boolean isNotYet(int result) {
        return result == -Libc.EAGAIN || result == -Libc.EINTR;
    }

    int unacknowledgedBytes(int socket) {
        return Libc.callWithoutErrno(Libc.IOCTL, socket, SIOCOUTQ, words.address(), 0) < 0 ? 0 : words.get(JAVA_INT, 0);
    }

    void shutdownOutput(int socket) throws IOException {
        libc.check(libc.call(Libc.SHUTDOWN, socket, SHUT_WR, 0));
    }

    /** This also decides what the kernel does when the process ends. */
    void resetOnClose(int socket, boolean reset) {
        words.set(JAVA_INT, 0, reset ? 1 : 0);
        words.set(JAVA_INT, Integer.BYTES, 0);
        libc.call(Libc.SETSOCKOPT, socket, SOL_SOCKET, SO_LINGER, words.address(), words.byteSize());
    }

    void close(int socket) {
        libc.call(Libc.CLOSE, socket, 0, 0);
    }

    /** Returns as {@link Libc#call} does. A kernel that lacks an option mostly still works, so most callers ignore that. */
    int setOption(int socket, int level, int option, int value) {
        words.set(JAVA_INT, 0, value);
        return libc.call(Libc.SETSOCKOPT, socket, level, option, words.address(), Integer.BYTES);
    }
}
