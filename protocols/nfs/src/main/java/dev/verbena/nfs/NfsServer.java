package dev.verbena.nfs;

import static java.util.Objects.requireNonNull;

import dev.verbena.Device;
import dev.verbena.ProtectionDomain;
import dev.verbena.common.Closer;
import dev.verbena.common.Counters;
import dev.verbena.common.Ending;
import dev.verbena.common.TcpListener;
import dev.verbena.nfs.client.MountClient;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.FileLimits;
import dev.verbena.nfs.files.LocalVolume;
import dev.verbena.nfs.rdma.RdmaRpcListener;
import dev.verbena.nfs.rpc.RpcDispatcher;
import dev.verbena.nfs.rpc.RpcServer;
import dev.verbena.nfs.state.ClientTable;
import dev.verbena.nfs.state.RecoveryStore;
import dev.verbena.nfs.tcp.TcpRpcListener;
import dev.verbena.nfs.v3.MountProgram;
import dev.verbena.nfs.v3.Nfs3Program;
import dev.verbena.nfs.v4.Nfs4Program;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.ObjLongConsumer;

/**
 * Serves a {@link Volume} as "/", by NFSv4.1 and NFSv3, over RDMA and TCP, on the device's workers and threads of its own. Thread-safe.
 *
 * {@snippet :
 * try (Volume files = Volume.ofDirectory(path);
 *         NfsServer server = NfsServer.start(device, files, NfsServerOptions.defaults())) {
 *     server.await(Duration.ofHours(1));
 * }
 * }
 */
public final class NfsServer implements AutoCloseable {
    public static final int RDMA_PORT = 20_049;
    public static final int TCP_PORT = 2049;
    public static final int MOUNT_PORT = MountClient.USUAL_PORT;

    private final Counters counters = new Counters(
            "bytes_read",
            "bytes_written",
            "cached_reads",
            "flushes",
            "replays",
            "malformed",
            "invalidations",
            "leases_expired",
            "connections_refused",
            "connections_dropped");
    private final Closer closer = new Closer();
    private final Ending ending = new Ending();
    private final Export export;
    private final ClientTable clients;
    private final RpcServer rpc;
    private final InetSocketAddress rdmaAddress;
    private final InetSocketAddress tcpAddress;
    private final InetSocketAddress mountAddress;

    private NfsServer(Device device, Volume volume, NfsServerOptions options) throws IOException {
        try {
            FileLimits limits = options.fileLimits != null ? options.fileLimits : FileLimits.ofThisProcess();
            export = closer.add(
                    new Export(volume, options.readOnly, options.squashRoot, limits, counters, options.clock));
            RecoveryStore store = options.stateDirectory == null
                    ? null
                    : closer.add(new RecoveryStore(options.stateDirectory, options.lease));
            clients = closer.add(new ClientTable(store, options.lease, options.leaseMargin, counters, options.clock));
            everySecond("verbena-nfs-leases", clients::expire);
            everySecond("verbena-nfs-files", export::sweep);
            RpcDispatcher dispatcher = new RpcDispatcher(
                    List.of(
                            new Nfs3Program(export),
                            Nfs3Program.ofAcls(export),
                            new Nfs4Program(export, clients),
                            new MountProgram(export)),
                    counters);
            ProtectionDomain domain = closer.add(device.createProtectionDomain());
            rpc = closer.add(new RpcServer(
                    domain, dispatcher, options.allowed, volume instanceof LocalVolume, options.maxConnections));
            rdmaAddress = closer.add(new RdmaRpcListener(domain, rpc, options.address, ending::fail))
                    .address();
            TcpRpcListener tcp = closer.add(new TcpRpcListener(rpc, ending::fail));
            tcpAddress = tcp.listen(TcpListener.narrow(device, options.tcpAddress()));
            mountAddress = options.mountAddress().getPort() == tcpAddress.getPort()
                    ? tcpAddress
                    : tcp.listen(TcpListener.narrow(device, options.mountAddress()));
        } catch (IOException | RuntimeException e) {
            closer.close();
            throw e;
        }
    }

    /** Each task has its own thread, so that a slow disk does not hold up the leases. */
    @SuppressWarnings("FutureReturnValueIgnored") // It runs until the timer closes.
    private void everySecond(String thread, Runnable task) {
        closer.add(Executors.newSingleThreadScheduledExecutor(
                        Thread.ofPlatform().name(thread).daemon().factory()))
                .scheduleWithFixedDelay(task, 1, 1, TimeUnit.SECONDS);
    }

    /** Starts to listen. The device and the volume stay the caller's, to close after the server. */
    public static NfsServer start(Device device, Volume volume, NfsServerOptions options) throws IOException {
        return new NfsServer(device, requireNonNull(volume), options);
    }

    public InetSocketAddress rdmaAddress() {
        return rdmaAddress;
    }

    public InetSocketAddress tcpAddress() {
        return tcpAddress;
    }

    public InetSocketAddress mountAddress() {
        return mountAddress;
    }

    /** For tests, which say what time it is. */
    void dropSilentPeers(long now) {
        rpc.dropSilentPeers(now);
    }

    /** Returns what the server has done, by name. docs/nfs.md lists the names. */
    public Map<String, Long> counters() {
        Map<String, Long> all = counters.snapshot();
        all.put("connections_open", (long) rpc.connections());
        all.put("clients_open", (long) clients.count());
        all.put("buffers_open", (long) rpc.buffersInUse());
        all.put("uncommitted_files_open", (long) export.uncommittedFiles());
        return Collections.unmodifiableMap(all);
    }

    /** Returns the connections, and the NFSv4.1 clients with their sessions and locks. It may block. */
    public NfsServerStatus status() {
        return new NfsServerStatus(rpc.describeConnections(), clients.describe());
    }

    /**
     * Has each call timed from now on, from its arrival until its reply is ready. The observer gets the name of its counter, such as
     * {@code calls.v3_read}, and the nanoseconds. Many threads call it at once, and it must neither block nor throw. It replaces any earlier one.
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

    /** Drops the connections, and waits up to 10 s for the calls that are running. Clients carry on with the next server. */
    @Override
    public void close() {
        closer.close();
        ending.end();
    }
}
