package dev.verbena.soft.net;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A {@link ControlSocket} through NIO. */
final class NioControlSocket implements ControlSocket {
    final DatagramChannel channel;

    private final Handler handler;
    private final Runnable onClose;
    private final int localPort;

    NioControlSocket(InetSocketAddress local, @Nullable InetSocketAddress peer, Handler handler, Runnable onClose)
            throws IOException {
        this.handler = handler;
        this.onClose = onClose;
        channel = SocketNetwork.openDatagramChannel(local.getAddress());
        try {
            if (local.getPort() != 0 && channel.supportedOptions().contains(StandardSocketOptions.SO_REUSEPORT)) {
                channel.setOption(StandardSocketOptions.SO_REUSEPORT, true);
            }
            channel.bind(local);
            if (peer != null) {
                channel.connect(peer);
            }
            localPort = ((InetSocketAddress) channel.getLocalAddress()).getPort();
        } catch (IOException e) {
            channel.close();
            throw e;
        }
    }

    void onReadable() {
        for (int count = 0; count < BUDGET && channel.isOpen(); count++) {
            ByteBuffer bytes = ByteBuffer.allocate(MAX_BYTES);
            try {
                if (!(channel.receive(bytes) instanceof InetSocketAddress from)) {
                    return;
                }
                handler.onDatagram(from, Arrays.copyOf(bytes.array(), bytes.position()));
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
        try {
            channel.send(ByteBuffer.wrap(datagram), to);
        } catch (IOException ignored) {
            // To the caller, this is a lost datagram.
        }
    }

    @Override
    public void close() {
        NioNetwork.closeQuietly(channel);
        onClose.run();
    }
}
