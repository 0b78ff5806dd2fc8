package dev.verbena.soft.net;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.net.BindException;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.NoRouteToHostException;
import java.net.SocketException;
import java.net.StandardProtocolFamily;
import java.nio.channels.DatagramChannel;
import java.security.SecureRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** What the two real networks share: the clock, the routing table, and the device's one thread. */
public abstract class SocketNetwork implements Network {
    // A silent peer is probed after 15 s, and given up 75 s later. So a cut of 60 s that begins with the first probe
    // ends nothing.
    static final int KEEPALIVE_IDLE_SECONDS = 15;
    static final int KEEPALIVE_INTERVAL_SECONDS = 5;
    static final int KEEPALIVE_PROBES = 15;

    /** What a UDP socket asks for. The system may grant less: on Linux, net.core.rmem_max. */
    static final int DATAGRAM_BUFFER_BYTES = 4 << 20;

    private static final int DISCARD_PORT = 9;
    private static final long CRASH_PAUSE_NANOS = 100_000_000;

    private final SecureRandom random = new SecureRandom();
    private final AtomicBoolean summoned = new AtomicBoolean();
    private volatile @Nullable Thread thread;
    private volatile boolean standingBy;
    private volatile boolean closed;

    SocketNetwork() {}

    public static Network open(Kind kind) throws RdmaException {
        String obstacle = LinuxNetwork.obstacle();
        if (kind == Kind.LINUX && obstacle != null) {
            throw new RdmaException(Reason.DEVICE_UNAVAILABLE, "soft.sockets=linux needs " + obstacle);
        }
        SocketNetwork network = null;
        try {
            network = kind != Kind.NIO && obstacle == null ? new LinuxNetwork() : new NioNetwork();
            // The JDK's first channel needs spare descriptors, and without them its class stays broken for good.
            DatagramChannel.open().close();
            return network;
        } catch (IOException e) {
            if (network != null) {
                network.release();
            }
            throw new RdmaException(Reason.OUT_OF_RESOURCES, "cannot open a device: " + e.getMessage(), e);
        }
    }

    /** Blocks until something is ready, {@link #interruptWait} is called, or the time is up. */
    abstract void await(int millis) throws IOException;

    /** Ends the current {@link #await} or, if there is none, the next. */
    abstract void interruptWait();

    abstract void release();

    @Override
    public final Scheduler scheduler() {
        return Scheduler.SYSTEM;
    }

    @Override
    public final RandomGenerator random() {
        return random;
    }

    @Override
    public final boolean owns(InetAddress address) throws IOException {
        DatagramChannel probe;
        try {
            probe = openDatagramChannel(address);
        } catch (NoRouteToHostException lacksIpv6) {
            return false;
        }
        try (probe) {
            probe.bind(new InetSocketAddress(address, 0));
            return !address.isMulticastAddress();
        } catch (SocketException e) {
            // Binding also fails when the ports are used up.
            return NetworkInterface.getByInetAddress(address) != null && e instanceof BindException;
        }
    }

    @Override
    public final InetAddress route(@Nullable InetAddress from, InetAddress peer) throws IOException {
        if (from != null && (from instanceof Inet6Address) != (peer instanceof Inet6Address)) {
            throw new NoRouteToHostException("one is IPv4 and the other IPv6");
        }
        // Connecting a datagram socket consults the routing table, and sends nothing.
        DatagramChannel probe = openDatagramChannel(peer);
        try (probe) {
            probe.bind(from == null ? null : new InetSocketAddress(from, 0));
            try {
                probe.connect(new InetSocketAddress(peer, DISCARD_PORT));
            } catch (SocketException e) {
                throw new NoRouteToHostException(e.getMessage());
            }
            return ((InetSocketAddress) probe.getLocalAddress()).getAddress();
        }
    }

    @Override
    public final KernelDevices kernelDevices() {
        return KernelDevices.SYSTEM;
    }

    @Override
    public final int mtu(InetAddress local) throws IOException {
        return interfaceOf(local).getMTU();
    }

    static NetworkInterface interfaceOf(InetAddress local) throws SocketException {
        // Of 127.0.0.0/8, the interface lists one address.
        boolean alias = local.isLoopbackAddress() && local instanceof Inet4Address;
        NetworkInterface found = NetworkInterface.getByInetAddress(alias ? InetAddress.ofLiteral("127.0.0.1") : local);
        if (found == null) {
            throw new SocketException("no interface has this address");
        }
        return found;
    }

    static DatagramChannel openDatagramChannel(InetAddress address) throws IOException {
        try {
            DatagramChannel channel = DatagramChannel.open(familyOf(address));
            // An interrupt would close a blocking channel.
            channel.configureBlocking(false);
            return channel;
        } catch (UnsupportedOperationException e) {
            throw new NoRouteToHostException("this machine has no IPv6");
        }
    }

    static StandardProtocolFamily familyOf(InetAddress address) {
        return address instanceof Inet6Address ? StandardProtocolFamily.INET6 : StandardProtocolFamily.INET;
    }

    @Override
    public final void startBackground(String name, Background device) {
        Thread created = Thread.ofPlatform().daemon().name("verbena-" + name).unstarted(() -> drive(device));
        thread = created;
        created.start();
    }

    private void drive(Background device) {
        while (!closed) {
            try {
                standingBy = true;
                long standby = device.standbyNanosLeft();
                if (standby > 0 && !summoned.get()) {
                    // Waiting on the sockets as well would wake this thread for each packet that the poller takes.
                    LockSupport.parkNanos(standby);
                    continue;
                }
                standingBy = false;
                summoned.set(false);
                if (device.work() == 0 && device.standbyNanosLeft() <= 0) {
                    waitForWork(device);
                }
            } catch (IOException | RuntimeException | Error e) {
                // Without this thread, no deadline would be kept.
                report(device, e);
            }
        }
    }

    /** The report is what ends the waits of other threads, so it is repeated until the heap has room for it. */
    private void report(Background device, Throwable cause) {
        boolean reported = false;
        do {
            try {
                device.onCrash(cause);
                reported = true;
            } catch (OutOfMemoryError stillFull) {
                // Other threads free their memory as they fail too.
            }
            LockSupport.parkNanos(CRASH_PAUSE_NANOS);
        } while (!reported && !closed);
    }

    private void waitForWork(Background device) throws IOException {
        long nanos = device.beginWait();
        try {
            if (nanos > 0 && !summoned.get() && !closed) {
                await((int) Math.min(Math.ceilDiv(nanos, 1_000_000), Integer.MAX_VALUE));
            }
        } finally {
            device.endWait();
        }
    }

    @Override
    public final void resumeBackground() {
        if (standingBy) {
            LockSupport.unpark(thread);
        }
    }

    @Override
    public final void summonBackground() {
        if (!summoned.getAndSet(true)) {
            LockSupport.unpark(thread);
            interruptWait();
        }
    }

    @Override
    public final void close() {
        closed = true;
        Thread running = thread;
        LockSupport.unpark(running);
        interruptWait();
        boolean interrupted = false;
        while (running != null && running.isAlive()) {
            try {
                running.join();
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        release();
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    /** Which sockets a device uses. */
    public enum Kind {
        /** {@link #LINUX} where it can work, and else {@link #NIO}. */
        AUTO,
        /** Portable. Payloads are copied through the staging buffer, because NIO allocates in order to gather. */
        NIO,
        /** System calls through FFM, which move large payloads straight between region and socket. */
        LINUX
    }
}
