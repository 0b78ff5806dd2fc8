package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.PortUnreachableException;
import org.jspecify.annotations.Nullable;

/** A {@link ControlSocket} through Linux's system calls. */
final class LinuxControlSocket implements ControlSocket {
    private static final int SOCK_DGRAM = 2;
    private static final int SOL_SOCKET = 1;
    private static final int SO_REUSEPORT = 15;

    private final Libc libc;
    private final Epoll epoll;
    private final Scratch scratch;
    private final Handler handler;
    private final int socket;
    private final int localPort;
    private boolean closed;

    LinuxControlSocket(
            Libc libc,
            Epoll epoll,
            LinuxSockets sockets,
            Scratch scratch,
            InetSocketAddress local,
            @Nullable InetSocketAddress peer,
            Handler handler)
            throws IOException {
        this.libc = libc;
        this.epoll = epoll;
        this.scratch = scratch;
        this.handler = handler;
        socket = libc.check(libc.call(
                Libc.SOCKET,
                SocketAddresses.family(local.getAddress()),
                SOCK_DGRAM | Epoll.NONBLOCK | Epoll.CLOEXEC,
                0));
        try {
            sockets.setOption(socket, SOL_SOCKET, SO_REUSEPORT, local.getPort() == 0 ? 0 : 1);
            sockets.bind(socket, local);
            if (peer != null) {
                sockets.finishConnect(socket, peer);
            }
            localPort = sockets.localAddress(socket).getPort();
            epoll.add(socket, Epoll.IN, _ -> onReady());
        } catch (IOException e) {
            sockets.close(socket);
            throw e;
        }
    }

    private void onReady() {
        Messages message = scratch.message;
        for (int count = 0; count < BUDGET && !closed; count++) {
            message.setBuffer(0, scratch.bytes.address(), MAX_BYTES);
            message.prepareReceive(0);
            int result = libc.call(Libc.RECVMMSG, socket, message.address(0), 1, 0, 0);
            if (result == -Libc.EAGAIN || result == -Libc.EINTR) {
                return;
            }
            try {
                if (result == -Libc.ECONNREFUSED) {
                    throw new PortUnreachableException();
                }
                libc.check(result);
                handler.onDatagram(
                        message.sender(0),
                        scratch.bytes.asSlice(0, message.received(0)).toArray(JAVA_BYTE));
            } catch (IOException e) {
                handler.onError(e);
            }
        }
    }

    @Override
    public int localPort() {
        return localPort;
    }

    @Override
    public void send(InetSocketAddress to, byte[] datagram) {
        scratch.bytes.copyFrom(MemorySegment.ofArray(datagram));
        scratch.message.setBuffer(0, scratch.bytes.address(), datagram.length);
        scratch.message.prepareSend(0, new UdpAddress(to), 0);
        Libc.callWithoutErrno(Libc.SENDMMSG, socket, scratch.message.address(0), 1, 0);
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            epoll.closeDescriptor(socket);
        }
    }

    /** The native memory that all control sockets of a network use in turn. */
    static final class Scratch {
        private final Messages message;
        private final MemorySegment bytes;

        Scratch(Arena arena) {
            message = new Messages(arena, 1);
            bytes = arena.allocate(MAX_BYTES);
        }
    }
}
