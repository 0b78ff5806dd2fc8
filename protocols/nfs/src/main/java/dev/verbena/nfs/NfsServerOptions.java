package dev.verbena.nfs;

import static java.util.Objects.requireNonNull;

import dev.verbena.Verbena;
import dev.verbena.common.AllowList;
import dev.verbena.common.TcpListener;
import dev.verbena.common.Timeouts;
import dev.verbena.nfs.files.FileLimits;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.OptionalInt;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Where an {@link NfsServer} listens, and whom it lets do what. Immutable. */
public final class NfsServerOptions {
    private static final NfsServerOptions DEFAULTS = new NfsServerOptions();

    // Set only on a fresh copy, before it is returned.
    InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), NfsServer.RDMA_PORT);
    private OptionalInt tcpPort = OptionalInt.empty();
    private OptionalInt mountPort = OptionalInt.empty();
    AllowList allowed = AllowList.THIS_MACHINE;
    boolean readOnly;
    boolean squashRoot = true;
    int maxConnections = 2048;
    Duration lease = Duration.ofSeconds(90);

    /** How long a client's state outlasts its lease. A client may renew at the last moment, and be paused or cut off just then. */
    Duration leaseMargin = Timeouts.SILENCE_LIMIT;

    @Nullable
    Path stateDirectory;

    @Nullable
    FileLimits fileLimits;

    LongSupplier clock = Verbena::nanoTime;

    private NfsServerOptions() {}

    /** Returns loopback, the usual ports, this machine's clients alone, and root squashed. */
    public static NfsServerOptions defaults() {
        return DEFAULTS;
    }

    /**
     * Listens elsewhere. The port is that of RDMA, and 0 picks free ones for TCP and MOUNT too, unless they are set. Other hosts still need
     * {@link #allowing}.
     */
    public NfsServerOptions withLocalAddress(InetSocketAddress local) {
        return copy(copy -> copy.address = TcpListener.requireResolved(local));
    }

    /** Sets the port of NFS over TCP. 0 picks a free one. */
    public NfsServerOptions withTcpPort(int port) {
        return copy(copy -> copy.tcpPort = OptionalInt.of(checkPort(port)));
    }

    /** Sets the port of MOUNT. 0 picks a free one. */
    public NfsServerOptions withMountPort(int port) {
        return copy(copy -> copy.mountPort = OptionalInt.of(checkPort(port)));
    }

    /**
     * Also admits an address, or a network such as {@code 192.0.2.0/24}, and takes its clients' word for who they are. Naming
     * loopback does that for every user of this machine, who otherwise get only what they could open directly.
     */
    public NfsServerOptions allowing(String network) {
        return copy(copy -> copy.allowed = allowed.plus(network));
    }

    public NfsServerOptions readOnly() {
        return copy(copy -> copy.readOnly = true);
    }

    /** Lets a client's root be root. Otherwise user and group 0 count as 65534. */
    public NfsServerOptions withoutRootSquash() {
        return copy(copy -> copy.squashRoot = false);
    }

    /** Sets how many connections there may be, over both transports together. The default is 2,048. */
    public NfsServerOptions withMaxConnections(int count) {
        if (count < 1) {
            throw new IllegalArgumentException("the most connections must be at least 1, not " + count);
        }
        return copy(copy -> copy.maxConnections = count);
    }

    /** Sets how long a silent NFSv4 client keeps its opens and locks, in whole seconds from 1 to 3,600. By default the lease is 90 s, and a client has 150 s more to renew it. */
    public NfsServerOptions withLease(Duration time) {
        if (time.toNanosPart() != 0 || time.toSeconds() < 1 || time.compareTo(Duration.ofHours(1)) > 0) {
            throw new IllegalArgumentException("a lease has 1 to 3600 whole seconds, not " + time);
        }
        return copy(copy -> {
            copy.lease = time;
            copy.leaseMargin = Duration.ZERO;
        });
    }

    /**
     * Names a directory for this server alone, in which it notes the NFSv4 clients that have files open. The next server with that directory lets
     * them reclaim their opens and locks. Without one they open their files again, and lose their locks.
     */
    public NfsServerOptions withStateDirectory(Path directory) {
        return copy(copy -> copy.stateDirectory = requireNonNull(directory));
    }

    /** For tests, which cannot lower their own limit of descriptors. */
    NfsServerOptions withFileLimits(FileLimits limits) {
        return copy(copy -> copy.fileLimits = limits);
    }

    /** Sets what leases and idle files are timed by. */
    NfsServerOptions withClock(LongSupplier nanos) {
        return copy(copy -> copy.clock = nanos);
    }

    InetSocketAddress tcpAddress() {
        return beside(tcpPort, NfsServer.TCP_PORT);
    }

    InetSocketAddress mountAddress() {
        return beside(mountPort, NfsServer.MOUNT_PORT);
    }

    private InetSocketAddress beside(OptionalInt port, int usual) {
        return new InetSocketAddress(address.getAddress(), port.orElse(address.getPort() == 0 ? 0 : usual));
    }

    static int checkPort(int port) {
        if (port < 0 || port > 0xFFFF) {
            throw new IllegalArgumentException(port + " is not a port; give a number from 0 to 65535");
        }
        return port;
    }

    private NfsServerOptions copy(Consumer<NfsServerOptions> change) {
        NfsServerOptions copy = new NfsServerOptions();
        copy.address = address;
        copy.tcpPort = tcpPort;
        copy.mountPort = mountPort;
        copy.allowed = allowed;
        copy.readOnly = readOnly;
        copy.squashRoot = squashRoot;
        copy.maxConnections = maxConnections;
        copy.lease = lease;
        copy.leaseMargin = leaseMargin;
        copy.stateDirectory = stateDirectory;
        copy.fileLimits = fileLimits;
        copy.clock = clock;
        change.accept(copy);
        return copy;
    }
}
