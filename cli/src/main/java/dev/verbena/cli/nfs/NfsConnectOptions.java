package dev.verbena.cli.nfs;

import dev.verbena.Device;
import dev.verbena.cli.support.GlobalOptions;
import dev.verbena.cli.support.HostAndPort;
import dev.verbena.cli.support.ServerUrl;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsClientOptions;
import dev.verbena.nfs.NfsServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.TypeConversionException;

/** The arguments that the NFS client commands share: the path on a server, and how to connect to it. */
final class NfsConnectOptions {
    private static final String FORM = "nfs://HOST/PATH";

    /** {@code HOST:/PATH}, in which % is an ordinary character. "nfs:/PATH" is more likely a URL that lacks a slash. */
    private static final String AS_FOR_MOUNT = "(?is)(?!nfs:)([\\w.-]+|\\[[^/%]+]):/(?!/).*";

    @Parameters(
            index = "0",
            paramLabel = FORM,
            converter = Parser.class,
            description = "HOST may have a port. In PATH, %%NN is a byte. HOST:/PATH, as for mount, works too.")
    ServerUrl url;

    @Option(
            names = "--tcp",
            description = "Use TCP (port " + NfsServer.TCP_PORT + ") in place of RDMA (" + NfsServer.RDMA_PORT + ").")
    private boolean tcp;

    @Option(
            names = "--mount-port",
            paramLabel = "N",
            converter = HostAndPort.Port.class,
            description = "The port of MOUNT (default: what rpcbind says, or " + NfsServer.MOUNT_PORT + ").")
    private @Nullable Integer mountPort;

    List<FileName> path() {
        return namesOf(url);
    }

    private static List<FileName> namesOf(ServerUrl url) {
        return url.path().stream()
                .filter(part -> !Arrays.equals(part, new byte[] {'.'}))
                .map(FileName::of)
                .toList();
    }

    NfsClient mount(GlobalOptions verbena, Device device, List<FileName> path) throws IOException {
        if (tcp) {
            verbena.requireNoCaptureOrFaults();
        }
        NfsClientOptions options = tcp ? NfsClientOptions.defaults().overTcp() : NfsClientOptions.defaults();
        InetSocketAddress server = verbena.peerAddress(url.server(), tcp ? NfsServer.TCP_PORT : NfsServer.RDMA_PORT);
        return NfsClient.mount(device, server, path, mountPort == null ? options : options.withMountPort(mountPort));
    }

    String describe() {
        return path().stream().map(FileName::toString).collect(Collectors.joining("/", "/", ""));
    }

    static final class Parser implements ITypeConverter<ServerUrl> {
        @Override
        public ServerUrl convert(String text) {
            ServerUrl url = ServerUrl.parse(
                    text.matches(AS_FOR_MOUNT) ? "nfs://" + text.replace("%", "%25") : text, FORM, "nfs");
            try {
                namesOf(url);
            } catch (IllegalArgumentException e) {
                throw new TypeConversionException(e.getMessage());
            }
            return url;
        }
    }
}
