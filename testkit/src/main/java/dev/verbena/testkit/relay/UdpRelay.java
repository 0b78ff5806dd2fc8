package dev.verbena.testkit.relay;

import dev.verbena.testkit.suite.Relay;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import jdk.net.ExtendedSocketOptions;

/**
 * Stands in for a RoCE server towards its client, and for the client towards the server, over IPv4. That takes rewriting each
 * REQ, and each ICRC.
 */
public final class UdpRelay implements Relay, Closeable {
    private static final int MAD = 12 + 8;
    private static final int BODY = MAD + 24;

    private final DatagramChannel front;
    private final DatagramChannel back;
    private final InetSocketAddress address;
    private final Map<Direction, Long> allowances = new EnumMap<>(Direction.class);
    private final List<Packet> held = new ArrayList<>();

    /** Takes over two sockets from {@link #bind}, which are on the UDP port that both devices have. */
    public UdpRelay(DatagramChannel front, DatagramChannel back, InetAddress client, InetSocketAddress server)
            throws IOException {
        this.front = front;
        this.back = back;
        InetSocketAddress own = (InetSocketAddress) front.getLocalAddress();
        address = new InetSocketAddress(own.getAddress(), server.getPort());
        start(front, back, new InetSocketAddress(server.getAddress(), own.getPort()), Direction.TO_SERVER);
        start(back, front, new InetSocketAddress(client, own.getPort()), Direction.TO_CLIENT);
    }

    /** Opens a socket whose packets have the IPv4 ID 0. */
    public static DatagramChannel bind(String host, int port) throws IOException {
        return DatagramChannel.open(StandardProtocolFamily.INET)
                .setOption(ExtendedSocketOptions.IP_DONTFRAGMENT, true)
                .setOption(StandardSocketOptions.SO_RCVBUF, 4 << 20)
                .bind(new InetSocketAddress(InetAddress.ofLiteral(host), port));
    }

    private void start(DatagramChannel in, DatagramChannel out, InetSocketAddress to, Direction direction)
            throws IOException {
        InetSocketAddress from = (InetSocketAddress) out.getLocalAddress();
        Thread.ofPlatform().daemon().name("relay").start(() -> {
            byte[] buffer = new byte[8192];
            try {
                while (true) {
                    ByteBuffer view = ByteBuffer.wrap(buffer);
                    in.receive(view);
                    forward(new Packet(out, to, rewrite(Arrays.copyOf(buffer, view.position()), from, to)), direction);
                }
            } catch (IOException closed) {
                // The test is over.
            }
        });
    }

    private static ByteBuffer rewrite(byte[] bytes, InetSocketAddress from, InetSocketAddress to) {
        ByteBuffer view = ByteBuffer.wrap(bytes);
        if (bytes[0] == 0x64 && view.getInt(4) == 1 && view.getShort(MAD + 16) == 0x10) {
            byte[] source = from.getAddress().getAddress();
            byte[] target = to.getAddress().getAddress();
            view.put(BODY + 68, source)
                    .put(BODY + 84, target)
                    .put(BODY + 156, source)
                    .put(BODY + 172, target);
        }
        return ByteBuffer.wrap(ReferenceIcrc.seal(bytes, from, to, 0));
    }

    private synchronized void forward(Packet packet, Direction direction) throws IOException {
        Long left = allowances.computeIfPresent(direction, (_, allowance) -> allowance - packet.bytes.remaining());
        if (left != null && left < 0) {
            held.add(packet);
        } else {
            packet.send();
        }
    }

    @Override
    public InetSocketAddress address() {
        return address;
    }

    @Override
    public synchronized void holdAfter(Direction direction, long bytes) {
        allowances.put(direction, bytes);
    }

    @Override
    public synchronized boolean isHolding() {
        return !held.isEmpty();
    }

    @Override
    public synchronized void release() {
        allowances.clear();
        try {
            for (Packet packet : held) {
                packet.send();
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        held.clear();
    }

    @Override
    public void close() throws IOException {
        front.close();
        back.close();
    }

    private record Packet(DatagramChannel out, InetSocketAddress to, ByteBuffer bytes) {
        void send() throws IOException {
            out.send(bytes, to);
        }
    }
}
