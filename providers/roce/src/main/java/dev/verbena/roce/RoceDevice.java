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
import dev.verbena.QueuePairType;
import dev.verbena.RdmaException;
import dev.verbena.soft.Counter;
import dev.verbena.soft.SoftDevice;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.soft.net.Network;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.QueuePairSetup;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.EnumSet;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The device: its capabilities, and what its queue pairs share. */
final class RoceDevice extends SoftDevice {
    static final int MAX_READ_DEPTH = 128;
    static final long MAX_MESSAGE = 1L << 31;

    private static final String NAME = "roce0";

    final RoceSettings settings;
    final Port port;
    final Emitter emitter;
    final Rota rota;
    final Groups groups;
    final Manager manager;
    final AdapterConflict adapterConflict;

    private RoceDevice(RoceSettings settings, int mtu, DeviceOptions options, Events events, Network network)
            throws RdmaException {
        super(describe(mtu), Counter.Link.PACKETS, options, events, network);
        this.settings = settings;
        port = new Port(this);
        emitter = new Emitter(this);
        rota = new Rota(engine(), emitter);
        groups = new Groups(this);
        manager = new Manager(this);
        adapterConflict = new AdapterConflict(this);
        // Packets for a device that had this address before must not find a queue pair.
        numberQueuePairsAtRandom();
    }

    static RoceDevice open(RoceSettings settings, DeviceOptions options, Events events, Network network)
            throws RdmaException {
        InetAddress host = options.localAddress()
                .filter(address -> !address.isAnyLocalAddress())
                .orElse(null);
        RoceDevice device = new RoceDevice(settings, mtuAt(host, network, settings), options, events, network);
        try {
            if (host != null) {
                device.port.take(host);
            }
        } catch (RdmaException e) {
            device.emitter.close();
            throw e;
        }
        device.start();
        return device;
    }

    private static int mtuAt(@Nullable InetAddress host, Network network, RoceSettings settings) {
        try {
            return host == null ? settings.mtu() : Port.mtuOf(network, host, settings);
        } catch (IOException explainedWhenThePortIsTaken) {
            return settings.mtu();
        }
    }

    static DeviceInfo describe(int mtu) {
        Map<Limit, Long> limits = sharedLimits();
        limits.put(Limit.MESSAGE_SIZE, MAX_MESSAGE);
        limits.put(Limit.DATAGRAM_SIZE, (long) mtu);
        limits.put(Limit.READ_DEPTH, (long) MAX_READ_DEPTH);
        limits.put(Limit.CONNECT_PRIVATE_DATA, (long) Mad.Type.REQ.privateBytes() - ServiceAddress.BYTES);
        limits.put(Limit.SERVICE_ID_PRIVATE_DATA, (long) Mad.Type.REQ.privateBytes());
        limits.put(Limit.ACCEPT_PRIVATE_DATA, (long) Mad.Type.REP.privateBytes());
        limits.put(Limit.REJECT_PRIVATE_DATA, (long) Mad.Type.REJ.privateBytes());
        limits.put(Limit.LOOK_UP_PRIVATE_DATA, (long) Mad.Type.SIDR_REQ.privateBytes() - ServiceAddress.BYTES);
        limits.put(Limit.ANSWER_PRIVATE_DATA, (long) Mad.Type.SIDR_REP.privateBytes());
        return new DeviceInfo(
                RoceProvider.NAME,
                NAME,
                "RoCEv2",
                new Capabilities(NAME, EnumSet.complementOf(EnumSet.of(Feature.PLAIN_STREAMS)), limits));
    }

    @Override
    protected SoftQueuePair newQueuePair(SoftDomain domain, int number, QueuePairSetup setup) {
        return setup.type() == QueuePairType.RELIABLE
                ? new ReliableQueuePair(this, domain, number, setup)
                : new DatagramQueuePair(this, domain, number, setup);
    }

    @Override
    protected AddressHandleDriver newAddressHandle(InetAddress address) throws RdmaException {
        return new DatagramQueuePair.Handle(port.destinationOf(address));
    }

    @Override
    public AcceptorDriver listen(
            InetSocketAddress local, AcceptorOptions options, Consumer<ConnectRequestDriver> requests)
            throws RdmaException {
        engine().lock();
        try {
            InetSocketAddress address = listenAddress(local);
            port.take(address.getAddress());
            port.requireReachable("listen");
            AcceptorDriver acceptor = manager.services.listen(address, options, requests);
            adapterConflict.warnListener();
            return acceptor;
        } finally {
            engine().unlock();
        }
    }

    @Override
    public void lookUp(
            InetSocketAddress peer,
            ConnectParameters parameters,
            Consumer<DatagramService> found,
            Consumer<Failure> failed) {
        engine().locked(() -> {
            try {
                Port.requireOneHost(peer.getAddress());
                manager.lookups.start(port.destinationOf(peer.getAddress()), peer, parameters, found, failed);
            } catch (RdmaException e) {
                failed.accept(e.failure());
            }
        });
    }

    @Override
    public void close() {
        manager.awaitPartings();
        super.close();
    }

    @Override
    protected void release() {
        port.close();
        emitter.close();
    }
}
