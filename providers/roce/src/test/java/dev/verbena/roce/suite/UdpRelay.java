package dev.verbena.roce.suite;

import dev.verbena.roce.wire.ReferenceIcrc;
import dev.verbena.testkit.suite.Relay;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/** Stands in for the server towards the client and for the client towards the server, which takes rewriting each REQ. */
final class UdpRelay implements Relay, Closeable {
    private static final int MAD = 12 + 8;
    private static final int BODY = MAD + 24;

    private final DatagramSocket socket;
    private final InetSocketAddress own;
    private final int servicePort;
    private final Map<Direction, Long> allowances = new EnumMap<>(Direction.class);
    private final List<DatagramPacket> held = new ArrayList<>();

    UdpRelay(InetSocketAddress own, int servicePort) throws IOException {
        this.own = own;
        this.servicePort = servicePort;
        socket = new DatagramSocket(own);
        socket.setReceiveBufferSize(4 << 20);
        Thread.ofPlatform().daemon().name("relay").start(this::run);
    }

    private void run() {
        DatagramPacket packet = new DatagramPacket(new byte[8192], 8192);
        try {
            while (true) {
                socket.receive(packet);
                forward(
                        packet.getAddress().equals(LoopbackFixture.CLIENT),
                        Arrays.copyOf(packet.getData(), packet.getLength()));
            }
        } catch (IOException closed) {
            // The test is over.
        }
    }

    private synchronized void forward(boolean toServer, byte[] bytes) throws IOException {
        InetSocketAddress to =
                new InetSocketAddress(toServer ? LoopbackFixture.SERVER : LoopbackFixture.CLIENT, own.getPort());
        ByteBuffer view = ByteBuffer.wrap(bytes);
        if (bytes[0] == 0x64 && view.getInt(4) == 1 && view.getShort(MAD + 16) == 0x10) {
            byte[] source = own.getAddress().getAddress();
            byte[] target = to.getAddress().getAddress();
            view.put(BODY + 68, source)
                    .put(BODY + 84, target)
                    .put(BODY + 156, source)
                    .put(BODY + 172, target);
        }
        DatagramPacket packet = new DatagramPacket(ReferenceIcrc.seal(bytes, own, to, 0), bytes.length, to);
        Long left = allowances.computeIfPresent(
                toServer ? Direction.TO_SERVER : Direction.TO_CLIENT, (_, allowance) -> allowance - bytes.length);
        if (left != null && left < 0) {
            held.add(packet);
        } else {
            socket.send(packet);
        }
    }

    @Override
    public InetSocketAddress address() {
        return new InetSocketAddress(own.getAddress(), servicePort);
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
            for (DatagramPacket packet : held) {
                socket.send(packet);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        held.clear();
    }

    @Override
    public void close() {
        socket.close();
    }
}
