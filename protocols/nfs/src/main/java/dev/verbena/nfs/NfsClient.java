package dev.verbena.nfs;

import dev.verbena.Addresses;
import dev.verbena.BufferPool;
import dev.verbena.Device;
import dev.verbena.ProtectionDomain;
import dev.verbena.common.ByteSink;
import dev.verbena.common.Closer;
import dev.verbena.nfs.client.MountClient;
import dev.verbena.nfs.client.MountedExport;
import dev.verbena.nfs.client.Nfs3Caller;
import dev.verbena.nfs.client.RemoteAcls;
import dev.verbena.nfs.rdma.RdmaClientTransport;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcClientTransport;
import dev.verbena.nfs.rpc.RpcReply;
import dev.verbena.nfs.tcp.TcpConnector;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.LongConsumer;

/**
 * A directory or file on an NFSv3 server, as a {@link Volume}. It caches nothing. Thread-safe, as are its nodes, which
 * need no closing.
 *
 * <p>A change that throws because it was interrupted or got no reply may or may not be made, but never after a later
 * change of this client that it could undo. That one waits for it.
 *
 * {@snippet :
 * try (NfsClient nfs = NfsClient.mount(device, server, "/data", NfsClientOptions.defaults())) {
 *     nfs.download(nfs.find("logs/today"), channel, bytes -> {});
 * }
 * }
 */
public final class NfsClient implements Volume {
    private static final int BUFFERS = 48;

    private final Closer closer = new Closer();
    private final MountedExport remote;
    private final Node root;

    private NfsClient(Device device, InetSocketAddress server, MountClient.Mounted mounted, NfsClientOptions options)
            throws IOException {
        try {
            ProtectionDomain domain = closer.add(device.createProtectionDomain());
            BufferPool buffers = closer.add(new BufferPool(domain, Rpc.MAX_DATA, BUFFERS));
            Duration timeout = RpcClientTransport.connectTimeout(options.patience);
            RpcClientTransport.Connector connector = options.tcp
                    ? new TcpConnector(server, device.localAddress(), timeout, true)
                    : requests -> new RdmaClientTransport(domain, server, timeout, requests);
            Nfs3Caller calls = closer.add(new Nfs3Caller(
                    "NFS at " + Addresses.format(server), connector, mounted.credentials(), options.patience, buffers));
            FileHandle top = new MountedExport(calls, buffers, mounted.root())
                    .node(mounted.root())
                    .follow(mounted.rest())
                    .handle();
            remote = new MountedExport(calls, buffers, top);
            root = remote.node(top);
        } catch (IOException | RuntimeException e) {
            closer.close();
            if (e instanceof NfsException refusal
                    && (refusal.status() == NfsStatus.BAD_HANDLE || refusal.status() == NfsStatus.STALE)) {
                throw new NfsException(
                        refusal.status(),
                        "MOUNT may be another server's than NFS at " + Addresses.format(server) + ", so name its port");
            }
            // This is how Linux's server turns an unprivileged port away.
            if (e instanceof NfsException refusal && refusal.status() == NfsStatus.NOT_OWNER) {
                throw new NfsException(
                        refusal.status(), "NFS at " + Addresses.format(server) + " (" + RpcReply.ADMISSION_HINT + ")");
            }
            throw e;
        }
    }

    /** Mounts a path whose names are UTF-8. */
    public static NfsClient mount(Device device, InetSocketAddress server, String path, NfsClientOptions options)
            throws IOException {
        return mount(device, server, split(path), options);
    }

    /**
     * Mounts the export that holds a path, and makes that path the root. Symbolic links on the way are not followed.
     * Every connection comes from the device's {@linkplain Device#localAddress local address}, if it has one.
     *
     * @param server where NFS listens, which is usually {@link NfsServer#RDMA_PORT} or {@link NfsServer#TCP_PORT}
     */
    public static NfsClient mount(
            Device device, InetSocketAddress server, List<FileName> path, NfsClientOptions options) throws IOException {
        if (server.isUnresolved()) {
            throw new UnknownHostException("cannot resolve '" + server.getHostString() + "'");
        }
        MountClient mounter =
                new MountClient(server.getAddress(), device.localAddress(), options.user(), options.patience);
        int port = options.mountPort.isPresent() ? options.mountPort.getAsInt() : mounter.findPort(options.rpcbindPort);
        return new NfsClient(device, server, mounter.mount(port, List.copyOf(path)), options);
    }

    private static List<FileName> split(String path) {
        return Arrays.stream(path.split("/", -1))
                .filter(part -> !part.isEmpty() && !part.equals("."))
                .map(FileName::of)
                .toList();
    }

    @Override
    public Node root() {
        return root;
    }

    /** Makes no call, so a wrong handle shows at the node's first use. */
    @Override
    public Node open(FileHandle handle) {
        return remote.node(handle);
    }

    /** Looks a path up from the root. Symbolic links are not followed. */
    public Node find(String path) throws IOException {
        return remote.own(root).follow(split(path));
    }

    @Override
    public Space space() throws IOException {
        return remote.space();
    }

    /** Returns whether the server tells a file's ACL. If not, {@link Node#acl} gives no bytes whatever the file has. */
    public boolean showsAcl(Node file) throws IOException {
        return new RemoteAcls(remote.own(file)).areShown();
    }

    /** Lists a directory with its entries' attributes, which costs little more than the names. */
    public void list(Node directory, Lister lister) throws IOException {
        remote.own(directory).list(lister);
    }

    /**
     * Copies a whole file to a blocking channel, with several reads in flight.
     *
     * @param progress is told how many bytes are done
     * @return how many bytes there were
     */
    public long download(Node file, WritableByteChannel target, LongConsumer progress) throws IOException {
        return remote.own(file).download(ByteSink.of(target, progress));
    }

    /** Copies a blocking channel over the start of a file, as {@link #download} does the reverse. All is durable when it returns. */
    public long upload(ReadableByteChannel source, Node file, LongConsumer progress) throws IOException {
        return remote.own(file).upload(source, progress);
    }

    /** Disconnects. Calls that wait in other threads fail. */
    @Override
    public void close() {
        closer.close();
    }

    /** Takes the entries of a directory. */
    @FunctionalInterface
    public interface Lister {
        /** Takes one entry, whose attributes are empty if the caller may not see them. */
        void accept(FileName name, Optional<FileAttributes> attributes) throws IOException;
    }
}
