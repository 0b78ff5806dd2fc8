package dev.verbena.cli;

import java.nio.ByteBuffer;
import java.net.Socket;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static dev.verbena.cli.Run.verbena;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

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
                    .contains("'/{}${a}%n?listening?", "no such file");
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

    /** Calls MNT without credentials. Our own client would mount "/", and look the rest up. */
    private static void mount(int port, String path) throws IOException {
        ByteBuffer call = ByteBuffer.allocate(48 + (path.length() + 3) / 4 * 4);
        call.asIntBuffer().put(new int[] {0x80000000 | (call.capacity() - 4), 1, 0, 2, 100_005, 3, 1, 0, 0, 0, 0, path.length()});
        try (Socket socket = new Socket("127.0.0.1", port)) {
            socket.getOutputStream().write(call.put(48, path.getBytes(US_ASCII)).array());
            assertThat(socket.getInputStream().read()).isNotNegative();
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
