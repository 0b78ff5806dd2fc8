package dev.verbena.cli;

import static dev.verbena.cli.Run.verbena;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.Device;
import dev.verbena.Verbena;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.IserClientOptions;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.net.StandardProtocolFamily;
import java.net.URI;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the operator of a server sees of it. */
class OperatingTest {
    private static final String IQN = "iqn.2026-01.test:disk";

    @TempDir
    Path folder;

    private String iserServe() throws IOException {
        return "iser serve " + Files.write(folder.resolve("disk"), new byte[4096]) + " --iqn " + IQN + " --listen :0";
    }

    /** Returns the arguments that name an NFS server to a client, which end in the URL of its root. */
    private static String nfsOf(Run server) throws InterruptedException {
        Matcher ports = Pattern.compile("(\\S+) .*MOUNT (\\d+)\\)").matcher(server.address());
        assertThat(ports.matches()).isTrue();
        return "--mount-port " + ports.group(2) + " nfs://" + ports.group(1) + "/";
    }

    @Test
    void nfsLogsMountsRefusalsAndDisconnectsAndKeepsAPeersTextAsText() throws Exception {
        try (Run server = Run.startJvm("nfs serve " + folder + " --listen :0 --no-root-squash")) {
            verbena("nfs ls " + nfsOf(server)).results();
            String start = "\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d\\.\\d{3}Z ";
            String peer = "127\\.0\\.0\\.1:\\d+ ";
            assertThat(server.err.awaitContaining(" mounted "))
                    .matches(start + "INFO  mounted '/' by NFSv3 for uid \\d+ at " + peer + "\\(tcp\\)");
            assertThat(server.err.awaitContaining("(rdma)"))
                    .matches(start + "INFO  disconnected " + peer + "\\(rdma\\)");

            mount(Integer.parseInt(nfsOf(server).split(" ", -1)[1]), "/{}${a}%n\nlistening\033");
            assertThat(server.err.awaitContaining("refused"))
                    .matches(start + "WARN  .*")
                    .contains("'/{}${a}%n?listening?", "access denied");
            assertThat(server.stop().err()).noneMatch(line -> line.contains("DEBUG"));
        }
    }

    @Test
    void underJsonAllButTheListeningLineIsJson() throws Exception {
        try (Run server = Run.startJvm(iserServe() + " --json --log-level DEBUG --metrics :0")) {
            verbena("iser list iser://" + server.address() + "/" + IQN).results();
            verbena("iser list iscsi://" + server.address() + "/iqn.2026-01.test:other")
                    .error(1);
            List<String> lines = server.stop().err().stream()
                    .filter(line -> !line.startsWith("listening "))
                    .toList();
            List<Map<String, String>> entries = new Outcome(0, lines, List.of()).json();
            assertThat(entries).allSatisfy(entry -> assertThat(entry).containsKeys("time", "level", "message"));
            assertThat(entries)
                    .filteredOn(entry -> entry.containsKey("event"))
                    .allMatch(entry -> entry.get("peer").startsWith("127.0.0.1:"))
                    .map(entry -> String.join(" ", entry.get("level"), entry.get("event"), entry.get("transport")))
                    .containsSubsequence("DEBUG connect rdma", "INFO login rdma", "INFO logout rdma", "WARN refuse tcp")
                    .doesNotContain("INFO disconnect rdma");
        }
    }

    @Test
    void aHigherLevelLeavesLoginsOut() throws Exception {
        try (Run server = Run.startJvm(iserServe() + " --log-level warn")) {
            verbena("iser list iser://" + server.address() + "/" + IQN).results();
            verbena("iser list iser://" + server.address() + "/iqn.2026-01.test:other")
                    .error(1);
            assertThat(server.stop().err())
                    .anyMatch(line -> line.contains("WARN  refused"))
                    .noneMatch(line -> line.contains("logged in"));
        }
        assertThat(verbena(iserServe() + " --log-level loud").error(2)).contains("debug, info, warn, error, off");
    }

    @ParameterizedTest
    @CsvSource({"ping, ping --count 1, perf --connect", "perf, perf send --seconds 0.01 --connect, ping"})
    void aTestServerLogsItsPeersAsTheOthersDo(String command, String client, String wrongClient) throws Exception {
        try (Run server = Run.start(command + " --listen :0 --json --log-level debug")) {
            verbena(client + ' ' + server.address()).results();
            server.err.awaitContaining("served ");
            verbena(wrongClient + ' ' + server.address()).error(1);
            // The ping server cannot tell a perf client that leaves from one of its own.
            String last = command.equals("ping") ? "INFO disconnect" : "WARN drop";
            server.err.awaitContaining(command.equals("ping") ? ": 0 pings" : "dropped ");
            Outcome end = server.stop();
            assertThat(end.out()).isEmpty();
            assertThat(eventsOf(end)).containsExactly("DEBUG connect", "INFO disconnect", "DEBUG connect", last);
        }
    }

    /** Checks that all but the listening line is JSON, and returns the level and the event of each entry about a peer. */
    private static List<String> eventsOf(Outcome server) throws IOException {
        List<String> lines = server.err().stream()
                .filter(line -> !line.startsWith("listening "))
                .toList();
        List<Map<String, String>> entries = new Outcome(0, lines, List.of())
                .json().stream().filter(entry -> entry.containsKey("event")).toList();
        assertThat(entries).allSatisfy(entry -> {
            assertThat(entry).containsKey("time").containsEntry("transport", "rdma");
            assertThat(entry.get("peer")).matches("127\\.0\\.0\\.1:\\d+");
        });
        return entries.stream()
                .map(entry -> entry.get("level") + ' ' + entry.get("event"))
                .toList();
    }

    @Test
    void theLogOfSdpStaysOutOfItsData() throws Exception {
        try (Run server = Run.startJvm("sdp --listen 127.0.0.1:0 --json --log-level debug");
                Run client = Run.startJvm("sdp " + server.address())) {
            client.type("hello");
            server.out.await("hello");
            server.err.awaitContaining("connected ");
            Outcome end = server.stop();
            assertThat(end.out()).containsExactly("hello");
            assertThat(end.err().getLast()).startsWith("verbena: ");
            assertThat(eventsOf(new Outcome(
                            0, List.of(), end.err().subList(0, end.err().size() - 1))))
                    .containsExactly("DEBUG connect");
        }
    }

    @Test
    void aTestServerWithoutALogStillSaysWhereItListens() throws Exception {
        try (Run server = Run.start("ping --listen :0 --size 64 --log-level off")) {
            verbena("ping " + server.address()).results();
            verbena("ping --size 65 " + server.address()).error(1);
            assertThat(server.stop().err()).containsExactly("listening " + server.address());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"ping", "perf --connect", "sdp"})
    void aClientHasNoLogLevel(String client) throws Exception {
        try (Socket reserved = Loopback.reservePort()) {
            assertThat(verbena(client + " 127.0.0.1:" + reserved.getLocalPort() + " --log-level warn")
                            .error(2))
                    .contains("--log-level is for a server");
        }
    }

    /** Calls MNT without credentials. Our own client would mount "/", and look the rest up. */
    private static void mount(int port, String path) throws IOException {
        ByteBuffer call = ByteBuffer.allocate(48 + (path.length() + 3) / 4 * 4);
        call.asIntBuffer()
                .put(new int[] {0x80000000 | (call.capacity() - 4), 1, 0, 2, 100_005, 3, 1, 0, 0, 0, 0, path.length()});
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            socket.getOutputStream().write(call.put(48, path.getBytes(US_ASCII)).array());
            assertThat(socket.getInputStream().read()).isNotNegative();
        }
    }

    private static String scrape(Run server) throws Exception {
        URI page = URI.create(server.err.await("metrics at ").substring("metrics at ".length()));
        try (InputStream in = page.toURL().openStream()) {
            return new String(in.readAllBytes(), US_ASCII);
        }
    }

    @ParameterizedTest
    @CsvSource({"nfs, iwarp, v3_readdirplus", "nfs, roce, v3_readdirplus", "iser, iwarp, inquiry", "iser, roce, inquiry"
    })
    void metricsHaveHelpAndLatenciesAndAnOrderlyCloseIsNoFailure(String protocol, String provider, String kind)
            throws Exception {
        boolean isNfs = protocol.equals("nfs");
        String serve = isNfs ? "nfs serve " + folder + " --listen :0 --no-root-squash" : iserServe();
        try (Run server = Run.start(serve + " --metrics :0 --provider " + provider)) {
            verbena((isNfs ? "nfs ls " + nfsOf(server) : "iser list iser://" + server.address()) + " --provider "
                            + provider)
                    .results();
            String page;
            do {
                page = scrape(server);
            } while (!page.contains("verbena_" + protocol + "_connections_open 0.0"));

            String histogram = "verbena_" + protocol + "_request_duration_seconds";
            assertThat(page)
                    .contains(
                            "# TYPE " + histogram + " histogram",
                            "jvm_memory_used_bytes",
                            "jvm_gc_collection_seconds",
                            "process_cpu_seconds_total")
                    .containsPattern(histogram + "_bucket\\{kind=\"" + kind + "\",le=\"30.0\"} [1-9]")
                    .doesNotContain("Undocumented", "verbena_iser_errors_total");
            if (!isNfs) {
                assertThat(page).containsPattern("verbena_iser_unit_attentions_total [1-9]");
            }
            assertThat(page.lines().filter(line -> line.startsWith("# HELP verbena_")))
                    .hasSameSizeAs(page.lines()
                            .filter(line -> line.startsWith("# TYPE verbena_"))
                            .toList());
            assertThat(page.lines())
                    .filteredOn(
                            line -> line.matches("verbena_(device_(failed|errors|ended)_|\\w+_connections_dropped).*"))
                    .filteredOn(line -> !line.matches(".*\"(closed|disconnected)\".*"))
                    .isNotEmpty()
                    .allMatch(line -> line.endsWith(" 0.0"));
        }
    }

    @Test
    void statusListsTheSessionsOfThisUsersServers() throws Exception {
        try (Run server = Run.start(iserServe());
                Device device = Verbena.open();
                var _ = IserClient.logIn(device, server.socketAddress(), IQN, IserClientOptions.defaults())) {
            assertThat(verbena("status --json").json())
                    .anySatisfy(line ->
                            assertThat(line).containsEntry("type", "server").containsEntry("protocol", "iser"))
                    .anySatisfy(line -> assertThat(line)
                            .containsEntry("type", "session")
                            .containsEntry("transport", "rdma")
                            .containsEntry("initiator", "iqn.2026-01.dev.verbena:initiator"));
            assertThat(verbena("status").results())
                    .anyMatch(line -> line.matches("TYPE +PEER +IDLE_SECONDS +TRANSPORT .*"))
                    .anyMatch(line -> line.matches("session +127.0.0.1:\\d+ +\\d+ +rdma +normal .*"));
        }
    }

    @Test
    void theStatusSocketIsPrivateAndReplacesOnlyOneThatWasAbandoned() throws Exception {
        Path socket = folder.resolve("status");
        String serve = "nfs serve " + folder + " --listen :0 --status-socket ";
        ServerSocketChannel.open(StandardProtocolFamily.UNIX)
                .bind(UnixDomainSocketAddress.of(socket))
                .close();
        assertThat(verbena("status " + socket).error(1)).contains("cannot ask " + socket);
        try (Run server = Run.start(serve + socket)) {
            server.address();
            assertThat(Files.getPosixFilePermissions(socket)).isEqualTo(PosixFilePermissions.fromString("rw-------"));
            assertThat(verbena(serve + socket).error(1)).contains("--status-socket");
            assertThat(verbena("status --json " + socket).json().getFirst()).containsEntry("protocol", "nfs");
        }
        assertThat(socket).doesNotExist();
        assertThat(verbena(serve + Files.writeString(socket, "kept")).error(1)).contains("--status-socket");
        assertThat(socket).hasContent("kept");
    }

    @Test
    void statusGivesUpOnAServerThatDoesNotAnswer() throws Exception {
        Path socket = folder.resolve("status");
        try (var _ = ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(UnixDomainSocketAddress.of(socket))) {
            assertThat(verbena("status " + socket).error(1)).contains("has not answered in 5 s");
        }
    }

    @Test
    void aStatusThatIsStoppedBlamesNoServer() throws Exception {
        Path socket = folder.resolve("status");
        try (var silent =
                        ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(UnixDomainSocketAddress.of(socket));
                Run status = Run.start("status " + socket);
                var _ = silent.accept()) {
            assertThat(status.stop().err()).noneMatch(line -> line.contains("null") || line.contains("cannot ask"));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"iser", "nfs --state", "nfs --metrics"})
    void aServerThatIsStoppedWhileItStartsEndsWithoutAnError(String step) throws Exception {
        String nfs = "nfs serve " + Files.createDirectory(folder.resolve("export")) + " --listen :0";
        String command = switch (step) {
            case "iser" -> iserServe();
            case "nfs --state" -> nfs + " --state " + folder.resolve("state");
            default -> nfs + " --metrics :0";
        };
        try (Run server = Run.startJvm(StoppedAtOnce.class, command)) {
            Outcome outcome = server.finish();
            assertThat(outcome.err()).noneMatch(line -> line.startsWith("verbena: "));
            assertThat(outcome.status()).isZero();
        }
    }

    /** Runs a command as if SIGTERM had come just before it began. */
    static final class StoppedAtOnce {
        private StoppedAtOnce() {}

        static void main(String[] args) {
            Thread.currentThread().interrupt();
            Main.main(args);
        }
    }

    private static void hangUp(Run server) throws Exception {
        String status = Files.readString(Path.of("/proc/" + server.process().pid() + "/status"));
        assumeTrue(status.matches("(?s).*SigIgn:\\s*\\w*[02468ace]\n.*"), "SIGHUP is ignored, as under nohup");
        assertThat(new ProcessBuilder(
                                "sh", "-c", "kill -HUP " + server.process().pid())
                        .start()
                        .waitFor())
                .isZero();
    }

    @Test
    void aStorageServerOutlivesSighupAndSaysSo() throws Exception {
        try (Run server = Run.startJvm(iserServe())) {
            String address = server.address();
            hangUp(server);
            server.err.awaitContaining("got SIGHUP");
            assertThat(verbena("iser list iser://" + address).results()).hasSize(1);
            assertThat(server.stop().status()).isZero();
        }
    }

    @Test
    void aTestServerSaysThatSighupEndsIt() throws Exception {
        try (Run server = Run.startJvm("ping --listen :0")) {
            server.address();
            hangUp(server);
            assertThat(server.finish().err()).endsWith("stopping on SIGHUP");
        }
    }

    @Test
    void aChapFileThatOthersCanReadGetsAWarning() throws Exception {
        Path chap = Files.writeString(folder.resolve("chap"), "NAME=me\nSECRET=a-long-enough-secret\n");
        Files.setPosixFilePermissions(chap, PosixFilePermissions.fromString("rw-r-----"));
        try (Run server = Run.startJvm(iserServe() + " --chap " + chap)) {
            assertThat(server.err.awaitContaining("other users can read"))
                    .contains(chap.toString(), "chmod 600")
                    .doesNotContain("long-enough");
            Files.setPosixFilePermissions(chap, PosixFilePermissions.fromString("rw-------"));
            try (Run client = Run.startJvm("iser list --chap " + chap + " iser://" + server.address())) {
                assertThat(client.finish().results()).hasSize(1);
            }
        }
    }
}
