package dev.verbena.testkit.sim;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.ControlSocket;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.KernelDevices;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.StreamListener;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** A simulation as one worker sees it. Every call that a device makes to the world comes here or to its streams. */
final class SimulatedNetwork implements Network {
    private static final int DISPATCH_BUDGET = 64;
    private static final int MTU = 9000;

    private final Fabric fabric;
    private final Scheduler scheduler;
    private final InetAddress address;
    private final SplittableRandom keys;

    private final Set<Watched> watched = new LinkedHashSet<>();

    /** Those that may be ready or closed, in the order in which they are next looked at, so that none starves. */
    private final SequencedSet<Watched> changed = new LinkedHashSet<>();

    private @Nullable Background device;

    SimulatedNetwork(Fabric fabric, Scheduler scheduler, InetAddress address) {
        this.fabric = fabric;
        this.scheduler = scheduler;
        this.address = address;
        this.keys = fabric.random.split();
    }

    @Override
    public boolean isSimulated() {
        return true;
    }

    @Override
    public Scheduler scheduler() {
        return scheduler;
    }

    @Override
    public RandomGenerator random() {
        return keys;
    }

    @Override
    public boolean owns(InetAddress candidate) {
        return address.equals(candidate);
    }

    @Override
    public InetAddress route(@Nullable InetAddress from, InetAddress peer) throws IOException {
        if (from != null) {
            requireOwn(from);
        }
        Fabric.requireRoute(address, peer);
        return address;
    }

    @Override
    public ByteStream connect(InetSocketAddress from, InetSocketAddress peer) throws IOException {
        requireOwn(from.getAddress());
        ByteStream stream = watch(fabric.connect(new InetSocketAddress(address, from.getPort()), peer));
        stream.watchWritable(true);
        return stream;
    }

    @Override
    public StreamListener listen(InetSocketAddress local, int backlog) throws IOException {
        requireOwn(local.getAddress());
        Listening listening = new Listening(fabric.listen(new InetSocketAddress(address, local.getPort()), backlog));
        watched.add(listening);
        return listening;
    }

    @Override
    public DatagramPort bind(
            InetAddress host, UdpAddress local, DatagramPort.Options options, DatagramPort.Receiver receiver)
            throws IOException {
        requireOwn(host);
        return adopt(new SimulatedPort(fabric.datagrams.bind(host, local), receiver, options.offload() && gathers()));
    }

    @Override
    public ControlSocket openControlSocket(
            InetSocketAddress local, @Nullable InetSocketAddress peer, ControlSocket.Handler handler)
            throws IOException {
        requireOwn(local.getAddress());
        Mailbox mailbox = fabric.datagrams.bind(address, new UdpAddress(address, local.getPort()));
        return adopt(new SimulatedControlSocket(mailbox, local.getPort() != 0, peer, handler));
    }

    @Override
    public KernelDevices kernelDevices() {
        return KernelDevices.NONE;
    }

    @Override
    public int mtu(InetAddress local) {
        return MTU;
    }

    private void requireOwn(InetAddress local) throws BindException {
        if (!local.isAnyLocalAddress() && !owns(local)) {
            throw new BindException("Cannot assign requested address");
        }
    }

    private ByteStream watch(TcpEndpoint socket) {
        SimulatedStream stream = new SimulatedStream(socket, fabric.options, fabric.random.split(), this);
        watched.add(stream);
        return stream;
    }

    void onChange(Watched stream) {
        if (watched.contains(stream)) {
            changed.add(stream);
        }
    }

    void forget(Watched leaving) {
        watched.remove(leaving);
        changed.remove(leaving);
    }

    <T extends Watched> T adopt(T joining) {
        watched.add(joining);
        changed.add(joining);
        return joining;
    }

    @Override
    public Network newSibling() {
        return new SimulatedNetwork(fabric, scheduler, address);
    }

    @Override
    public boolean gathers() {
        return fabric.options.gathers();
    }

    @Override
    public int dispatch() {
        int count = 0;
        for (int left = changed.size(); left > 0 && count < DISPATCH_BUDGET; left--) {
            Watched next = changed.removeFirst();
            if (!next.isOpen()) {
                watched.remove(next);
            } else if (next.tellIfReady()) {
                changed.add(next);
                count++;
            } else if (next instanceof SimulatedPort || next instanceof SimulatedControlSocket) {
                // UDP ports signal no readiness, so all are polled. A device has few.
                changed.add(next);
            }
        }
        return count;
    }

    @Override
    public void startBackground(String name, Background background) {
        device = background;
        fabric.networks.add(this);
    }

    /** Does what a device's thread does between two waits. Returns how long it would then wait. */
    long turn() {
        Background running = device;
        if (running == null) {
            return Long.MAX_VALUE;
        }
        if (running.work() > 0) {
            return 0;
        }
        long wait = running.beginWait();
        running.endWait();
        return wait;
    }

    // Each device is polled in each step of the simulation, so there is no thread to wake.
    @Override
    public void resumeBackground() {}

    @Override
    public void summonBackground() {}

    /** Leaves out UDP ports, which last as long as their device or its listeners. */
    int openSockets() {
        return (int) watched.stream()
                .filter(each -> each.isOpen() && !(each instanceof SimulatedPort))
                .filter(each -> !(each instanceof SimulatedControlSocket control && control.serves))
                .count();
    }

    @Override
    public void close() {
        device = null;
        fabric.networks.remove(this);
        List.copyOf(watched).forEach(Watched::close);
    }

    /** A stream, a listener or a port of the device. */
    interface Watched {
        /** Calls the handler if there is cause, and returns whether there was. */
        boolean tellIfReady();

        boolean isOpen();

        void close();
    }

    private final class Listening implements StreamListener, Watched {
        private final TcpListenPort port;
        private @Nullable Runnable handler;

        Listening(TcpListenPort port) {
            this.port = port;
            port.onChange = () -> changed.add(this);
        }

        @Override
        public void setHandler(@Nullable Runnable onAcceptable) {
            handler = onAcceptable;
            changed.add(this);
        }

        @Override
        public boolean tellIfReady() {
            Runnable told = handler;
            if (told == null || !port.isAcceptable()) {
                return false;
            }
            told.run();
            return true;
        }

        @Override
        public @Nullable ByteStream accept() {
            return port.accept().map(SimulatedNetwork.this::watch).orElse(null);
        }

        @Override
        public InetSocketAddress localAddress() {
            return port.local;
        }

        @Override
        public boolean isOpen() {
            return port.isOpen();
        }

        @Override
        public void close() {
            port.close();
        }
    }
}
