package dev.verbena.nfs.client;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.common.Patience;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Credentials;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcClient;
import dev.verbena.nfs.rpc.RpcClientTransport;
import dev.verbena.nfs.rpc.RpcReply;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.tcp.TcpConnector;
import dev.verbena.nfs.v3.MountProgram;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Asks a server's MOUNT service for the handle of the export that holds a path.
 *
 * @param source the address to connect from, or empty for that of the route
 */
public record MountClient(InetAddress host, Optional<InetAddress> source, Credentials credentials, Patience patience) {
    public static final int USUAL_PORT = 20_048;

    private static final int MAX_NAME = 255;
    private static final int MAX_FLAVORS = 255;
    private static final Patience RPCBIND_PATIENCE = Patience.of(Duration.ofSeconds(4));

    /** Returns the port that rpcbind names, or the usual one if it names none. */
    public int findPort(int rpcbindPort) throws IOException {
        try (RpcClient rpcbind =
                client("rpcbind", rpcbindPort, RpcbindClient.PROGRAM, RpcbindClient.USUAL_VERSION, RPCBIND_PATIENCE)) {
            int port = RpcbindClient.find(rpcbind, host instanceof Inet6Address);
            return port == 0 ? USUAL_PORT : port;
        }
    }

    /** Mounts the path or a directory above it, whichever the server allows. If it allows none, the first refusal counts. */
    public Mounted mount(int port, List<FileName> path) throws IOException {
        try (RpcClient mount = client("MOUNT", port, MountProgram.PROGRAM, MountProgram.VERSION, patience)) {
            List<List<FileName>> exports = exports(mount);
            NfsException refusal = null;
            for (int depth : depthsToTry(exports, path)) {
                RpcRequest request = mount.request(MountProgram.MNT);
                request.head.putOpaque(Export.pathOf(path.subList(0, depth)));
                XdrReader results = mount.call(request);
                int status = results.getInt();
                if (status == 0) {
                    FileHandle root = RemoteNode.getHandle(results);
                    return new Mounted(root, path.subList(depth, path.size()), credentialsFor(results, path));
                }
                refusal = refusal != null
                        ? refusal
                        : refusal(Nfs3Caller.statusOf(status), path.subList(0, depth), exports);
            }
            throw requireNonNull(refusal);
        } catch (XdrException e) {
            throw Nfs3Caller.malformed(e);
        }
    }

    /** Returns how many names of the path to mount: first as many as a listed export has, and the most first. */
    private static List<Integer> depthsToTry(List<List<FileName>> exports, List<FileName> path) {
        int deepest = 0;
        for (int length = 0; deepest < path.size(); deepest++) {
            length += 1 + path.get(deepest).length();
            if (length > MountProgram.MAX_PATH) {
                break;
            }
        }
        int limit = deepest;
        Stream<Integer> listed = exports.stream()
                .filter(export -> export.size() <= limit && export.equals(path.subList(0, export.size())))
                .map(List::size)
                .sorted(Comparator.reverseOrder());
        return Stream.concat(listed, IntStream.rangeClosed(0, limit).mapToObj(up -> limit - up))
                .distinct()
                .toList();
    }

    private static NfsException refusal(NfsStatus status, List<FileName> path, List<List<FileName>> exports) {
        String offered = exports.stream().limit(8).map(MountClient::describe).collect(Collectors.joining(", "));
        boolean turnedAway = status == NfsStatus.ACCESS_DENIED || status == NfsStatus.NOT_OWNER;
        return new NfsException(
                status,
                "cannot mount " + describe(path) + " (the server lists " + (offered.isEmpty() ? "no exports" : offered)
                        + (turnedAway ? "; " + RpcReply.ADMISSION_HINT : "") + ")");
    }

    /** Chooses among the flavors that an export accepts (RFC 1813, 5.2.1). Old servers of Linux list none. */
    private @Nullable Credentials credentialsFor(XdrReader in, List<FileName> path) throws ProtocolException {
        List<Integer> flavors =
                Stream.generate(in::getInt).limit(in.getAtMost(MAX_FLAVORS)).toList();
        if (flavors.isEmpty() || flavors.contains(Rpc.AUTH_SYS)) {
            return credentials;
        }
        if (flavors.contains(Rpc.AUTH_NONE)) {
            return null;
        }
        throw new ProtocolException("cannot mount " + describe(path) + ": the export takes only the RPC flavors "
                + flavors + ", which may be Kerberos; it must allow AUTH_SYS (sec=sys)");
    }

    /** The list is only a hint, and a server may withhold it. */
    private static List<List<FileName>> exports(RpcClient mount) throws IOException {
        RpcRequest request = mount.request(MountProgram.EXPORT);
        mount.start(request);
        RpcReply reply = mount.await(request);
        XdrReader in;
        try {
            in = reply.results();
        } catch (ProtocolException refused) {
            return List.of();
        }
        List<List<FileName>> exports = new ArrayList<>();
        while (in.getBoolean()) {
            exports.add(Arrays.stream(new String(in.getOpaque(MountProgram.MAX_PATH), ISO_8859_1).split("/", -1))
                    .map(part -> part.getBytes(ISO_8859_1))
                    .filter(FileName::isValid)
                    .map(FileName::of)
                    .toList());
            while (in.getBoolean()) {
                in.getOpaque(MAX_NAME);
            }
        }
        return exports;
    }

    private static String describe(List<FileName> path) {
        return path.stream().map(FileName::toString).collect(Collectors.joining("/", "/", ""));
    }

    private RpcClient client(String name, int port, int program, int version, Patience limit) {
        InetSocketAddress address = new InetSocketAddress(host, port);
        TcpConnector connector = new TcpConnector(
                address, source, RpcClientTransport.connectTimeout(limit), program != RpcbindClient.PROGRAM);
        return new RpcClient(
                name + " at " + Addresses.format(address), connector, program, version, credentials, limit);
    }

    /**
     * An export's root, and the way on from there.
     *
     * @param credentials what calls should carry, or null for AUTH_NONE
     */
    public record Mounted(
            FileHandle root, List<FileName> rest, @Nullable Credentials credentials) {}
}
