package dev.verbena.roce;

import dev.verbena.AcceptorOptions;
import dev.verbena.Capabilities;
import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.RdmaException;
import dev.verbena.roce.cm.ConnectionManager;
import dev.verbena.roce.cm.IpCmHeader;
import dev.verbena.roce.cm.Mad;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.PortShard;
import dev.verbena.roce.port.RocePort;
import dev.verbena.roce.port.RoceSettings;
import dev.verbena.roce.rc.RcQueuePair;
import dev.verbena.roce.uc.UcQueuePair;
import dev.verbena.roce.ud.UdQueuePair;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.ReusePortGroup;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.QueuePairSetup;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A RoCE device: its capabilities, and the parts that it is made of. {@link PortDevice} states the threading contract. */
final class RoceDevice extends PortDevice {

    private static final String NAME = "roce0";

    final ConnectionManager manager;
    final List<PacketDispatcher> dispatchers = new ArrayList<>();

    private RoceDevice(RoceSettings settings, int mtu, DeviceOptions options, Events events, Network network)
            throws RdmaException {
        super(describe(mtu), settings, options, events, network);
        manager = new ConnectionManager(this);

        // Late packets for an earlier device on this address must not match a QPN.
        numberQueuePairsAtRandom();
    }

    static RoceDevice open(RoceSettings settings, DeviceOptions options, Events events, Network network)
            throws RdmaException {
        InetAddress host = options.localAddress()
                .filter(address -> !address.isAnyLocalAddress())
                .orElse(null);
        RoceDevice device = new RoceDevice(settings, mtuAt(host, network, settings), options, events, network);
        try {
            // All workers start now, since the kernel may give an ICMP error to any socket of the port.
            for (int index = 0; index < device.workerCount(); index++) {
                device.shards.add(new PortShard(device.port, device.worker(index)));
                device.dispatchers.add(new PacketDispatcher(device, device.shards.getLast()));
            }
            if (host != null) {
                device.port.bind(host);
            }
            device.start();
        } catch (RdmaException | RuntimeException | Error e) {
            device.abandon();
            throw e;
        }
        return device;
    }

    private static int mtuAt(@Nullable InetAddress host, Network network, RoceSettings settings) {
        try {
            return host == null ? settings.mtu() : RocePort.mtuOf(network, host, settings);
        } catch (IOException explainedWhenThePortIsTaken) {
            return settings.mtu();
        }
    }

    static DeviceInfo describe(int mtu) {
        Map<Limit, Long> limits = sharedLimits();
        limits.put(Limit.MESSAGE_SIZE, MAX_MESSAGE);
        limits.put(Limit.DATAGRAM_SIZE, (long) mtu);
        limits.put(Limit.READ_DEPTH, (long) MAX_READ_DEPTH);
        limits.put(Limit.CONNECT_PRIVATE_DATA, (long) Mad.Type.REQ.privateBytes() - IpCmHeader.BYTES);
        limits.put(Limit.SERVICE_ID_PRIVATE_DATA, (long) Mad.Type.REQ.privateBytes());
        limits.put(Limit.ACCEPT_PRIVATE_DATA, (long) Mad.Type.REP.privateBytes());
        limits.put(Limit.REJECT_PRIVATE_DATA, (long) Mad.Type.REJ.privateBytes());
        limits.put(Limit.LOOK_UP_PRIVATE_DATA, (long) Mad.Type.SIDR_REQ.privateBytes() - IpCmHeader.BYTES);
        limits.put(Limit.ANSWER_PRIVATE_DATA, (long) Mad.Type.SIDR_REP.privateBytes());
        return new DeviceInfo(
                RoceProvider.NAME,
                NAME,
                "RoCEv2",
                new Capabilities(NAME, EnumSet.complementOf(EnumSet.of(Feature.PLAIN_STREAMS)), limits));
    }

    @Override
    protected DatagramPort.Receiver receiver(PortShard shard) {
        return dispatchers.get(shard.worker.index());
    }

    @Override
    protected ReusePortGroup newSocketGroup() {
        return PacketDispatcher.newSocketGroup(numbersPerWorker());
    }

    @Override
    protected SoftQueuePair newQueuePair(SoftDomain domain, int number, QueuePairSetup setup) {
        return switch (setup.type()) {
            case RELIABLE -> new RcQueuePair(this, manager, domain, number, setup);
            case UNRELIABLE -> new UcQueuePair(this, domain, number, setup);
            case DATAGRAM -> new UdQueuePair(this, dispatchers.get(workerOf(number)).groups, domain, number, setup);
        };
    }

    @Override
    protected AddressHandleDriver newAddressHandle(InetAddress address) throws RdmaException {
        return new UdQueuePair.AddressHandle(port.destinationOf(address));
    }

    @Override
    public AcceptorDriver listen(
            InetSocketAddress local, AcceptorOptions options, Consumer<ConnectRequestDriver> requests)
            throws RdmaException {
        return firstWorker().call(() -> {
            InetSocketAddress address = listenAddress(local);
            port.bind(address.getAddress());
            port.requireReachable("listen");
            AcceptorDriver acceptor = manager.listeners.listen(address, options, requests);
            adapterConflict.warnListener();
            return acceptor;
        });
    }

    @Override
    public void lookUp(
            InetSocketAddress peer,
            ConnectParameters parameters,
            Consumer<DatagramService> found,
            Consumer<Failure> failed) {
        firstWorker().locked(() -> {
            try {
                manager.sidrRequester.start(peer, parameters, found, failed);
            } catch (RdmaException e) {
                failed.accept(e.failure());
            }
        });
    }

    @Override
    public void close() {
        manager.awaitDisconnects();
        super.close();
    }

    @Override
    protected void release(SoftWorker worker) {
        // A device that fails to open may have a worker without a shard.
        if (worker.index() < shards.size()) {
            shards.get(worker.index()).close();
        }
    }
}
