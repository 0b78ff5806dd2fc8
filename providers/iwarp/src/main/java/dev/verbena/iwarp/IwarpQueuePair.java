package dev.verbena.iwarp;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.DataPath;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.spi.QueuePairSetup;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A reliable queue pair, which gets its TCP connection from the connection manager. */
final class IwarpQueuePair extends SoftQueuePair {
    final IwarpWorker worker;

    private final IwarpDevice device;
    private @Nullable Transport transport;
    private @Nullable PeerInfo peer;
    private volatile DataPath path = DataPath.TCP;

    IwarpQueuePair(IwarpDevice device, SoftDomain domain, int number, QueuePairSetup setup) {
        super(device, domain, number, setup);
        this.device = device;
        worker = device.stateOf(worker());
    }

    @Override
    public void connect(InetSocketAddress address, ConnectParameters parameters) {
        try {
            device.countCall("rdma_connect");
            InetAddress from = device.resolve(address);
            worker.soft.locked(() -> {
                if (worker.lingering.isFull()) {
                    end(LingeringSockets.FULL);
                } else if (!hasEnded()) {
                    new Connector(this, from, address, parameters).start();
                }
            });
        } catch (RdmaException noRoute) {
            worker.soft.locked(() -> end(noRoute.failure()));
        }
    }

    @Override
    public void disconnect(Duration stallLimit, Consumer<Boolean> onDelivery) {
        worker.soft.locked(() -> {
            if (hasEnded() || !(transport instanceof RdmapStream stream)) {
                disconnect();
                // The peer's FIN would count as its answer if it came a moment after ours.
                onDelivery.accept(transport instanceof RdmapStream ended && ended.isEndedByPeer());
                return;
            }
            stream.lingerOnStop(stallLimit, onDelivery);
            disconnect();
            if (!stream.isLingering()) {
                onDelivery.accept(false);
            }
        });
    }

    void attach(Transport next) {
        transport = next;
    }

    @Override
    public DataPath path() {
        return path;
    }

    void onEstablished(PeerInfo established, DataPath taken) {
        path = taken;
        peer = established;
        established(established);
    }

    @Override
    protected void transmit() {
        if (transport != null) {
            transport.transmit();
        }
    }

    @Override
    protected void stopTransport(boolean orderly) {
        if (transport != null) {
            transport.stop(orderly);
        }
    }

    @Override
    protected void transition(QueuePairState target, Attributes attributes) {
        // Without MANUAL_CONNECTION, the core lets through only steps that carry no attributes.
        if (target == QueuePairState.RESET) {
            transport = null;
            peer = null;
            path = DataPath.TCP;
        }
    }

    @Override
    public Attributes query() {
        return worker.soft.call(() -> peer == null
                ? Attributes.none()
                : Attributes.of(Attribute.PEER_ADDRESS, peer.address())
                        .with(Attribute.INBOUND_READS, peer.inboundReads())
                        .with(Attribute.OUTBOUND_READS, peer.outboundReads()));
    }
}
