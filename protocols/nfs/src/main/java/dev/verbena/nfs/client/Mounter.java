package dev.verbena.nfs.client;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.Addresses;
import dev.verbena.common.Failures;
import dev.verbena.common.Patience;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.rpc.Credentials;
import dev.verbena.nfs.rpc.Line;
import dev.verbena.nfs.rpc.Request;
import dev.verbena.nfs.rpc.RpcClient;
import dev.verbena.nfs.tcp.TcpLine;
import dev.verbena.nfs.v3.MountProgram;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Asks a server's MOUNT service for the handle of the export that holds a path. */
public final class Mounter {
    public static final int USUAL_PORT = 20_048;

    private static final int RPCBIND = 100_000;
    private static final int RPCBIND_VERSION = 3;
    private static final int GETADDR = 3;
    private static final int MAX_NAME = 255;
    private static final Patience RPCBIND_PATIENCE = Patience.of(Duration.ofSeconds(4));

    /** A universal address ends in the two bytes of its port (RFC 5665, 5.2.3). */
    private static final Pattern PORT = Pattern.compile(".*\\.(\\d{1,3})\\.(\\d{1,3})");

    private final InetAddress host;
    private final Credentials credentials;
    private final Patience patience;

    public Mounter(InetAddress host, Credentials credentials, Patience patience) {
        this.host = host;
        this.credentials = credentials;
        this.patience = patience;
    }

    /** Returns the port that rpcbind names (RFC 1833, 2.2), or the usual one if it names none. */
    public int findPort(int rpcbindPort) throws IOException {
        try (RpcClient rpcbind = client("rpcbind", rpcbindPort, RPCBIND, RPCBIND_VERSION, RPCBIND_PATIENCE)) {
            Request request = rpcbind.request(GETADDR);
            request.head.putInt(MountProgram.PROGRAM).putInt(MountProgram.VERSION);
            request.head
                    .putString(host instanceof Inet6Address ? "tcp6" : "tcp")
                    .putString("")
                    .putString("");
            Matcher address = PORT.matcher(new String(rpcbind.call(request).getOpaque(MAX_NAME), US_ASCII));
            return address.matches()
                    ? (Integer.parseInt(address.group(1)) << 8 | Integer.parseInt(address.group(2))) & 0xFFFF
                    : USUAL_PORT;
        } catch (InterruptedIOException e) {
            throw e;
        } catch (IOException | XdrException e) {
            // Without a socket of our own, nothing shows that there is no rpcbind.
            if (Failures.isOutOfResources(e)) {
                throw e;
            }
            return USUAL_PORT;
        }
    }

    public Mounted mount(int port, List<FileName> path) throws IOException {
        try (RpcClient mount = client("MOUNT", port, MountProgram.PROGRAM, MountProgram.VERSION, patience)) {
            List<List<FileName>> exports = exports(mount.call(mount.request(MountProgram.EXPORT)));
            List<FileName> chosen = exports.stream()
                    .filter(export -> export.size() <= path.size() && export.equals(path.subList(0, export.size())))
                    .max(Comparator.comparingInt(List::size))
                    .orElse(path);
            Request request = mount.request(MountProgram.MNT);
            byte[] joined = join(chosen);
            if (joined.length > MountProgram.MAX_PATH) {
                throw new NfsException(NfsStatus.NAME_TOO_LONG, describe(chosen));
            }
            request.head.putOpaque(joined);
            XdrReader results = mount.call(request);
            int status = results.getInt();
            if (status != 0) {
                String offered =
                        exports.stream().limit(8).map(Mounter::describe).collect(Collectors.joining(", "));
                throw new NfsException(
                        Calls.statusOf(status),
                        "cannot mount " + describe(chosen) + " (the server lists "
                                + (offered.isEmpty() ? "no exports" : offered) + ")");
            }
            return new Mounted(RemoteNode.getHandle(results), path.subList(chosen.size(), path.size()));
        } catch (XdrException e) {
            throw Calls.malformed(e);
        }
    }

    private static List<List<FileName>> exports(XdrReader in) {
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

    private static byte[] join(List<FileName> path) {
        return path.stream()
                .map(name -> new String(name.toBytes(), ISO_8859_1))
                .collect(Collectors.joining("/", "/", ""))
                .getBytes(ISO_8859_1);
    }

    private static String describe(List<FileName> path) {
        return path.stream().map(FileName::toString).collect(Collectors.joining("/", "/", ""));
    }

    private RpcClient client(String name, int port, int program, int version, Patience limit) {
        InetSocketAddress address = new InetSocketAddress(host, port);
        return new RpcClient(
                name + " at " + Addresses.format(address),
                () -> new TcpLine(address, Line.connectTimeout(limit), credentials.isRoot()),
                new RpcClient.Settings(program, version, credentials, limit));
    }

    /** An export's root, and the way on from there. */
    public record Mounted(FileHandle root, List<FileName> rest) {}
}
