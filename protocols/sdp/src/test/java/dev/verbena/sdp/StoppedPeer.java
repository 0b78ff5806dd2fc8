package dev.verbena.sdp;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.function.Consumer;

/** Accepts one SDP connection with 16 receives of 8 KiB, and then does nothing, as if its process were stopped. */
final class StoppedPeer implements AutoCloseable {
    private static final int RECEIVES = 16;
    private static final int SIZE = 16 + 8192;

    private final Device device;
    private final InetSocketAddress address;

    StoppedPeer(String provider, InetSocketAddress local) throws IOException {
        this(Verbena.open(DeviceOptions.of(provider).withLocalAddress(local.getAddress())), local, Call::start);
    }

    StoppedPeer(Device device, InetSocketAddress local, Consumer<Callable<Object>> starter) throws IOException {
        this.device = device;
        Acceptor byPort = device.connectionManager().listen(local);
        address = byPort.localAddress();
        Acceptor acceptor = device.capabilities().supports(Feature.SERVICE_IDS)
                ? device.connectionManager()
                        .listen(address, AcceptorOptions.defaults().withServiceId(0x1_0000 + address.getPort()))
                : byPort;
        starter.accept(() -> accept(acceptor));
    }

    private Object accept(Acceptor acceptor) throws IOException {
        Region memory = device.defaultDomain().allocate(SIZE);
        CompletionQueue completions = device.createCompletionQueue(RECEIVES + 1);
        QueuePair queuePair = device.defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(completions).withDepths(1, RECEIVES));
        for (int slot = 0; slot < RECEIVES; slot++) {
            queuePair.receiveQueue().receive(slot, memory, 0, SIZE);
        }
        queuePair.receiveQueue().flush();
        ByteBuffer helloAck = ByteBuffer.allocate(196)
                .putInt(0, 0x01 << 24 | RECEIVES)
                .putInt(4, 196)
                .putInt(16, 0x22000001)
                .putInt(20, SIZE);
        return acceptor.next(Duration.ofMinutes(1))
                .accept(queuePair, ConnectParameters.defaults().withPrivateData(helloAck.array()));
    }

    InetSocketAddress address() {
        return address;
    }

    @Override
    public void close() {
        device.close();
    }
}
