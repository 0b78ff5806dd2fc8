package dev.verbena.cli.status;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import dev.verbena.cli.support.Output;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.common.Closer;
import dev.verbena.common.Failures;
import dev.verbena.common.Timeouts;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ConnectException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

/** {@code verbena status}. */
@Command(
        name = "status",
        description = "List the connections, clients, sessions and locks of this user's NFS and iSER servers.")
public final class StatusCommand extends Subcommand {
    private static final int ANSWER_SECONDS = 5;

    @Parameters(paramLabel = "SOCKET", description = "A server's --status-socket (default: all in the usual place).")
    private List<Path> sockets = new ArrayList<>();

    @Override
    protected void run() throws IOException {
        boolean hasFound = false;
        for (Path socket : sockets.isEmpty() ? usualSockets() : sockets) {
            List<String> lines;
            try {
                lines = read(socket);
            } catch (ClosedByInterruptException stopped) {
                throw new InterruptedIOException("interrupted");
            } catch (IOException e) {
                // A server that was killed leaves its socket behind.
                if (!sockets.isEmpty() || !(e instanceof ConnectException)) {
                    verbena.output.error("cannot ask " + socket + ": " + Failures.describe(e));
                    failed = true;
                }
                continue;
            }
            hasFound = true;
            for (String line : verbena.json ? lines : tablesOf(lines)) {
                verbena.output.result(line);
            }
        }
        if (!hasFound && !failed) {
            throw new IOException("no server of this user answers in " + StatusOptions.defaultDirectory()
                    + "; name a server's --status-socket");
        }
    }

    private static List<Path> usualSockets() throws IOException {
        if (!Files.isDirectory(StatusOptions.defaultDirectory())) {
            return List.of();
        }
        try (Stream<Path> found = Files.list(StatusOptions.defaultDirectory())) {
            return found.sorted().toList();
        }
    }

    private static List<String> read(Path socket) throws IOException {
        SocketChannel server = SocketChannel.open(StandardProtocolFamily.UNIX);
        // A channel has no timeout, and the kernel accepts connections for a server that is suspended.
        CompletableFuture<Boolean> answered =
                Timeouts.schedule(Duration.ofSeconds(ANSWER_SECONDS), () -> Closer.closeOrWarn(server));
        try (server;
                BufferedReader in = new BufferedReader(Channels.newReader(server, UTF_8))) {
            server.connect(UnixDomainSocketAddress.of(socket));
            List<String> lines = new ArrayList<>();
            for (String line; (line = in.readLine()) != null; lines.add(line)) {
                answered.complete(true);
                if (line.isEmpty()) {
                    return lines;
                }
            }
            throw new IOException("the server has stopped, or answers only its own user and root");
        } catch (ClosedChannelException e) {
            throw !answered.getNow(true)
                    ? new IOException("the server has not answered in " + ANSWER_SECONDS + " s; it may be suspended")
                    : e;
        } finally {
            answered.complete(true);
        }
    }

    /** Makes a table of each type of object, with the fields as its columns. */
    private static List<String> tablesOf(List<String> lines) throws IOException {
        JsonFactory factory = new JsonFactory();
        Map<String, List<List<String>>> tables = new LinkedHashMap<>();
        for (String line : lines) {
            List<String> heads = new ArrayList<>();
            List<String> cells = new ArrayList<>();
            try (JsonParser parser = factory.createParser(line)) {
                for (JsonToken token; (token = parser.nextToken()) != null; ) {
                    if (token.isScalarValue()) {
                        heads.add(parser.currentName().toUpperCase(Locale.ROOT));
                        cells.add(token == JsonToken.VALUE_NULL ? "-" : Output.printable(parser.getText()));
                    }
                }
            }
            tables.computeIfAbsent(cells.getFirst(), _ -> new ArrayList<>(List.of(heads)))
                    .add(cells);
        }
        return tables.values().stream()
                .flatMap(rows -> Stream.concat(align(rows), Stream.of("")))
                .toList();
    }

    private static Stream<String> align(List<List<String>> rows) {
        int[] widths = new int[rows.getFirst().size()];
        for (List<String> row : rows) {
            for (int column = 0; column < widths.length; column++) {
                widths[column] = Math.max(widths[column], row.get(column).length());
            }
        }
        return rows.stream().map(row -> {
            StringBuilder line = new StringBuilder();
            for (int column = 0; column < widths.length; column++) {
                line.append(row.get(column))
                        .repeat(' ', widths[column] + 2 - row.get(column).length());
            }
            return line.toString().stripTrailing();
        });
    }
}
