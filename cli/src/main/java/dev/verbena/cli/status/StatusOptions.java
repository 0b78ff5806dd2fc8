package dev.verbena.cli.status;

import dev.verbena.Addresses;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.StateHome;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The option {@code --status-socket}. */
public final class StatusOptions {
    @Option(
            names = "--status-socket",
            paramLabel = "FILE",
            description = "Where 'verbena status' reaches this server (default: under ~/.local/state/verbena).")
    private @Nullable Path file;

    static Path defaultDirectory() {
        return StateHome.of(System.getenv()).resolve("status");
    }

    /** Starts to answer. Returns null if the default place cannot be used, since the server is of use all the same. */
    public @Nullable Closeable start(String protocol, InetSocketAddress address, StatusReport.Source source)
            throws IOException {
        // The name is short, as a socket's path must be, and a restart finds what a crash has left under it.
        String name = protocol
                + '-'
                + address.getPort()
                + '-'
                + HexFormat.of().toHexDigits(Addresses.format(address).hashCode());
        Path path = file != null ? file : defaultDirectory().resolve(name);
        try {
            if (file == null) {
                if (!path.isAbsolute()) {
                    throw new IOException("this user has no home");
                }
                Files.createDirectories(defaultDirectory());
            }
            return new StatusSocket(path, report -> {
                report.addServer(protocol, address);
                source.writeTo(report);
            });
        } catch (IOException e) {
            String problem = "'verbena status' cannot be served at " + path + ": " + Failures.describe(e)
                    + "; name another place with --status-socket";
            if (file != null) {
                throw new IOException(problem, e);
            }
            Log.warn(problem);
            return null;
        }
    }
}
