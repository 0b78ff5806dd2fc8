package dev.verbena.cli;

import static dev.verbena.cli.Run.verbena;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code --guard}, {@code --pcap} and {@code --faults}. */
class ObservingTest {
    private static final int FIN_OR_RST = 0x05;

    @TempDir
    Path folder;

    /** Where a client goes if it is not stopped as it should be. */
    private ServerSocket peer;

    @BeforeEach
    void listen() throws IOException {
        peer = new ServerSocket(0, 1, InetAddress.ofLiteral("127.0.0.1"));
    }

    @AfterEach
    void close() throws IOException {
        peer.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"devices", "ping PEER", "ping --listen :0", "perf", "perf --listen :0"})
    void aBadFaultIsWrongUsageThatNamesThePart(String command) {
        Path file = folder.resolve("unused.pcap");
        assertThat(verbena(withPeer(command) + " --faults seed=7,loss=lots,delay=1ms --pcap " + file)
                        .error(2))
                .contains("--faults", "'loss=lots'")
                .doesNotContain("seed=7");
        assertThat(file).doesNotExist();
    }

    @ParameterizedTest
    @ValueSource(strings = {"devices", "ping PEER", "perf"})
    void aCaptureThatCannotBeWrittenIsOneLine(String command) {
        Path file = folder.resolve("absent/test.pcap");
        assertThat(verbena(withPeer(command) + " --pcap " + file).error(1)).contains(file.toString(), "does not exist");
        assertThat(verbena(withPeer(command) + " --pcap -").error(2)).contains("--pcap takes the name of a file");
    }

    @Test
    void faultsReachTheLink() throws Exception {
        try (Run server = Run.start("ping --listen 127.0.0.1:0")) {
            String ping = "ping " + server.address() + " --count 2 --json --faults ";
            assertThat(Double.parseDouble(verbena(ping + "delay=20ms,seed=1")
                            .json()
                            .getFirst()
                            .get("min_us")))
                    .isGreaterThanOrEqualTo(20_000);
            verbena(ping + "reset=100%,seed=1").error(1);
        }
    }

    @Test
    void sigtermLeavesWholeCapturesAndPingDrawsNoReport() throws Exception {
        Path ofServer = folder.resolve("server.pcap");
        Path ofClient = folder.resolve("client.pcap");
        try (Run server = Run.startJvm("ping --listen 127.0.0.1:0 --guard --pcap " + ofServer);
                Run client = Run.startJvm("--guard --pcap " + ofClient + " ping --count 0 " + server.address())) {
            awaitSize(ofClient, 10_000);
            assertThat(verbena("devices --pcap " + ofServer).error(1)).contains("another program is writing it");
            assertThat(client.stop().results()).singleElement().asString().contains("data checked");
            server.err.awaitContaining("INFO  served ");

            try (Run cutOff = Run.start("ping --count 0 --size 100k " + server.address())) {
                awaitSize(ofServer, Files.size(ofServer) + 1_000_000);
                Outcome end = server.stop();
                assertThat(end.status()).isZero();
                assertThat(end.err()).noneMatch(Outcome::isComplaint);
                cutOff.finish().error(1);
            }
        }
        for (Path file : List.of(ofServer, ofClient)) {
            List<String> packets = packetsOf(file);
            assertThat(packets).anyMatch(packet -> packet.contains("rdma-ping-1:"));
            assertThat(packets.subList(packets.size() - 2, packets.size()))
                    .anyMatch(packet -> (packet.charAt(20 + 13) & FIN_OR_RST) != 0);
        }
    }

    @Test
    void aKilledProcessLeavesWhatCameBeforeThePause() throws Exception {
        Path file = folder.resolve("server.pcap");
        try (Run server = Run.startJvm("ping --listen 127.0.0.1:0 --pcap " + file)) {
            verbena("ping --count 1 --size 5000 " + server.address()).results();
            awaitSize(file, 10_000);
            server.process().destroyForcibly();
            server.process().onExit().join();
        }
        assertThat(packetsOf(file))
                .filteredOn(packet -> packet.contains("rdma-ping-0:"))
                .hasSize(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", " --verify"})
    void perfDrawsNoReportAtEitherEnd(String more) throws IOException {
        try (Run perf = Run.startJvm("perf --guard --seconds 0.05 --json" + more)) {
            assertThat(perf.finish().json()).hasSize(8);
        }
    }

    @Test
    void theSecondProcessSharesTheGuardAndTheFaultsButNotTheCapture() throws Exception {
        Path file = folder.resolve("perf.pcap");
        String arguments = "perf --latency --seconds 0.2 --json --guard --faults delay=100us,seed=3";
        try (Run perf = Run.startJvm(arguments, "-Dverbena.pcap=" + file)) {
            perf.out.await("{");
            assertThat(perf.process()
                            .children()
                            .findFirst()
                            .orElseThrow()
                            .info()
                            .commandLine()
                            .orElseThrow())
                    .contains("--guard", "--faults=delay=100us,seed=3")
                    .doesNotContain("perf.pcap");
            assertThat(perf.finish().status()).isZero();
        }
        assertThat(packetsOf(file))
                .filteredOn(packet -> packet.contains("MPA ID Req"))
                .hasSize(3);
    }

    @Test
    void aReportReachesStandardErrorEvenAfterASignal() throws Exception {
        try (Run leaky = Run.startJvm(LeaksAtTheEnd.class, "unused", "-Dverbena.guard=true")) {
            leaky.out.await("ready");
            List<String> report = leaky.stop().err();
            assertThat(report.getFirst()).startsWith("verbena: guard, leak: still open");
            assertThat(report.subList(1, report.size())).allMatch(line -> line.startsWith("  "));
            assertThat(report.getLast()).startsWith("  fix: ");
        }
    }

    private String withPeer(String command) {
        return command.replace("PEER", "127.0.0.1:" + peer.getLocalPort());
    }

    private static void awaitSize(Path file, long bytes) throws IOException, InterruptedException {
        long deadline = System.nanoTime() + Duration.ofSeconds(60).toNanos();
        while (!Files.exists(file) || Files.size(file) < bytes) {
            assertThat(deadline - System.nanoTime()).as("time left").isPositive();
            Thread.sleep(10);
        }
    }

    /** Fails unless the file ends with a whole packet. */
    private static List<String> packetsOf(Path file) throws IOException {
        ByteBuffer in = ByteBuffer.wrap(Files.readAllBytes(file)).position(24);
        List<String> packets = new ArrayList<>();
        while (in.hasRemaining()) {
            byte[] packet = new byte[in.getInt(in.position() + 8)];
            in.position(in.position() + 16).get(packet);
            packets.add(new String(packet, ISO_8859_1));
        }
        return packets;
    }

    /** A server with a mistake, which the real commands lack. */
    static final class LeaksAtTheEnd {
        private LeaksAtTheEnd() {}

        static void main() throws RdmaException, InterruptedException {
            Device device = Verbena.open();
            device.createCompletionQueue(1);
            System.getLogger("dev.verbena").log(System.Logger.Level.DEBUG, "the log is in use, and this is not shown");
            Runtime.getRuntime().addShutdownHook(new Thread(device::close));
            IO.println("ready");
            new CountDownLatch(1).await();
        }
    }
}
