package dev.verbena.iser;

import dev.verbena.Device;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.Closer;
import dev.verbena.common.Counters;
import dev.verbena.common.Ending;
import dev.verbena.iser.identity.NaaAssigner;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.server.NetworkPortal;
import dev.verbena.iser.server.Target;
import dev.verbena.iser.wire.IscsiNames;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.function.ObjLongConsumer;

/**
 * An iSCSI target that serves {@link Disk}s over RDMA and TCP, on one port, with the device's workers and a pool of threads. Thread-safe.
 *
 * {@snippet :
 * try (Disk disk = Disk.ofFile(path, 512);
 *         IserServer server = IserServer.start(device, "iqn.2026-01.org.example:disk", List.of(disk), IserServerOptions.defaults())) {
 *     server.await(Duration.ofHours(1));
 * }
 * }
 */
public final class IserServer implements AutoCloseable {
    public static final int PORT = 3260;

    private final Counters counters = new Counters(
            "bytes_read",
            "bytes_written",
            "flushes",
            "logins",
            "logins_refused",
            "malformed",
            "unit_attentions",
            "connections_refused",
            "connections_dropped");
    private final Closer closer = new Closer();
    private final Ending ending = new Ending();
    private final Target target;
    private final NetworkPortal portal;

    private IserServer(Device device, String name, List<Disk> disks, IserServerOptions options) throws IOException {
        try {
            LogicalUnits.check(disks);
            LogicalUnits units = new LogicalUnits(
                    name, disks, NaaAssigner.assign(name, disks, options.stateDirectory), options.readOnly, counters);
            ProtectionDomain domain = closer.add(device.createProtectionDomain());
            LongSupplier clock = options.clock != null ? options.clock : device::nanoTime;
            target = closer.add(new Target(units, options.secrets, domain, clock, options.maxConnections));
            portal = closer.add(new NetworkPortal(device, target, options.address, options.allowed));
            watchSizes(units);
            Runnable onDeviceClosing = () -> {
                ending.fail(new RdmaException(Reason.CLOSED, device + " is closed"));
                target.abortAll();
            };
            device.addCloseHook(onDeviceClosing);
            closer.add(() -> device.removeCloseHook(onDeviceClosing));
        } catch (IOException | RuntimeException e) {
            closer.close();
            throw e;
        }
    }

    /** Closing neither interrupts the thread, which would close a disk's channel, nor waits for it, since a disk may hang. */
    @SuppressWarnings("FutureReturnValueIgnored") // It runs until the timer is shut down.
    private void watchSizes(LogicalUnits units) {
        ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor(
                Thread.ofPlatform().name("verbena-iser-sizes").daemon().factory());
        closer.add(timer::shutdown);
        timer.scheduleWithFixedDelay(units::followGrowth, 1, 1, TimeUnit.SECONDS);
    }

    /**
     * Starts to listen. The device and the disks stay the caller's, to close after the server.
     *
     * <p>Each disk keeps the serial number that it was first served with, by a record in the
     * {@linkplain IserServerOptions#withStateDirectory state directory}.
     *
     * @param name the target's, such as {@code iqn.2026-01.org.example:disk}
     * @param disks 1 to 256, which become the LUNs from 0
     */
    public static IserServer start(Device device, String name, List<? extends Disk> disks, IserServerOptions options)
            throws IOException {
        return new IserServer(device, IscsiNames.check(name), List.copyOf(disks), options);
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress localAddress() {
        return portal.address;
    }

    /** For tests that have moved the clock. */
    void keepDeadlines() {
        target.checkTimeouts();
    }

    /** Returns what the server has done, by name. docs/iser.md lists the names. */
    public Map<String, Long> counters() {
        Map<String, Long> all = counters.snapshot();
        all.put("connections_open", (long) target.connections());
        return Collections.unmodifiableMap(all);
    }

    /** Returns the sessions that are logged in. */
    public List<IserSession> sessions() {
        return target.describeSessions();
    }

    /**
     * Has each command timed from now on, from its arrival until its response is ready. The observer gets the name of its counter, such as
     * {@code commands.read_10}, and the nanoseconds. Many threads call it at once, and it must neither block nor throw. It replaces any earlier one.
     */
    public void observeLatencies(ObjLongConsumer<String> observer) {
        counters.observeLatencies(observer);
    }

    /**
     * Waits for the server to be closed, and returns whether it is.
     *
     * @throws IOException if it has failed, as when its device was closed
     */
    public boolean await(Duration limit) throws IOException, InterruptedException {
        return ending.await(limit);
    }

    /** Drops the connections, and waits up to 10 s for the commands that are running. Initiators carry on with the next server. */
    @Override
    public void close() {
        closer.close();
        ending.end();
    }
}
