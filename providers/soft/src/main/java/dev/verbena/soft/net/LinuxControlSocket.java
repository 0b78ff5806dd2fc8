package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.PortUnreachableException;
import org.jspecify.annotations.Nullable;

/** A {@link ControlSocket} through Linux's system calls. */
final class LinuxControlSocket implements ControlSocket {
    private final LinuxNetwork network;
    private final Handler handler;
    private final int socket;
    private final int localPort;
    private boolean closed;

    LinuxControlSocket(LinuxNetwork network, InetSocketAddress local, @Nullable InetSocketAddress peer, Handler handler)
            throws IOException {
        this.network = network;
        this.handler = handler;
        LinuxSockets sockets = network.sockets;
        socket = sockets.open(local.getAddress(), LinuxSockets.SOCK_DGRAM);
        try {
            sockets.setOption(socket, LinuxSockets.SOL_SOCKET, LinuxSockets.SO_REUSEPORT, local.getPort() == 0 ? 0 : 1);
            sockets.bind(socket, local);
            if (peer != null) {
                sockets.finishConnect(socket, peer);
            }
            localPort = sockets.localAddress(socket).getPort();
            network.epoll.add(socket, Epoll.IN, _ -> onReady());
        } catch (IOException e) {
            sockets.close(socket);
            throw e;
        }
    }

    private void onReady() {
        Messages message = network.controlMessage;
        for (int count = 0; count < BUDGET && !closed; count++) {
            message.setBuffer(0, network.controlBytes.address(), MAX_BYTES);
            message.prepareReceive(0);
            int result = network.libc.call(Libc.RECVMMSG, socket, message.address(0), 1, 0, 0);
            if (result == -Libc.EAGAIN || result == -Libc.EINTR) {
                return;
            }
            try {
                if (result == -Libc.ECONNREFUSED) {
                    throw new PortUnreachableException();
                }
                network.libc.check(result);
                handler.onDatagram(
                        message.sender(0),
                        network.controlBytes.asSlice(0, message.received(0)).toArray(JAVA_BYTE));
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
        network.controlBytes.copyFrom(MemorySegment.ofArray(datagram));
        network.controlMessage.setBuffer(0, network.controlBytes.address(), datagram.length);
        network.controlMessage.prepareSend(0, new UdpAddress(to), 0);
        Libc.callWithoutErrno(Libc.SENDMMSG, socket, network.controlMessage.address(0), 1, 0);
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            network.epoll.closeDescriptor(socket);
        }
    }
}
