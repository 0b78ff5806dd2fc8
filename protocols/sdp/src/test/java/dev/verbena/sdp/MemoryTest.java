package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Simulation;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** What idle sockets cost, and how busy ones go on at the limit of their buffers. */
@ParameterizedClass
@ValueSource(strings = {"iwarp", "roce"})
class MemoryTest {
    private static final String LIMIT = "verbena.sdp.bufferMiB";
    private static final InetAddress SERVER = InetAddress.ofLiteral("192.0.2.2");
    private static final byte[] DATA = random(200_000);

    @Parameter
    String provider;

    @Test
    void anIdleSocketCostsAtMost32KibibytesAtEachEndAlsoAfterBulkData(@TempDir Path folder) throws Exception {
        try (Jvm server = start(folder, provider, "200")) {
            until(() -> !server.lines().isEmpty());
            try (Jvm client =
                    start(folder, provider, "200", server.lines().getFirst().replace("port ", ""))) {
                for (List<String> lines : List.of(client.finish(), server.finish())) {
                    assertThat(List.of(figure(lines, "new "), figure(lines, "used ")))
                            .allSatisfy(bytes -> assertThat(bytes).isBetween(11 * 1024, 32 * 1024));
                    // That has the compiler's memory in it. Buffers that stayed with the C library would add ten times
                    // as much.
                    assertThat(figure(lines, "resident ")).isLessThan(64 * 1024);
                }
            }
        }
    }

    private static Jvm start(Path folder, String... arguments) throws IOException {
        // By default, a full collection leaves some garbage where it is, and the heap takes its pages gradually.
        List<String> flags = List.of(
                IdleSocketsProgram.TRACKING,
                "-XX:MarkSweepDeadRatio=0",
                "-Xms48m",
                "-Xmx48m",
                "-XX:+AlwaysPreTouch",
                "-D" + LIMIT + "=1024");
        return new Jvm(folder, "java", Jvm.arguments(flags, IdleSocketsProgram.class, arguments));
    }

    private static int figure(List<String> lines, String name) {
        return lines.stream()
                .filter(line -> line.startsWith(name))
                .map(line -> Integer.valueOf(line.substring(name.length())))
                .findAny()
                .orElseThrow(() -> new AssertionError(String.join("\n", lines)));
    }

    private Sdp open(Simulation simulation, String address, String mebibytes) throws IOException {
        Device device = simulation.addHost(address).open(provider);
        System.setProperty(LIMIT, mebibytes);
        try {
            return Sdp.on(device);
        } finally {
            System.clearProperty(LIMIT);
        }
    }

    private static List<Pair<Socket>> connect(Sdp client, Sdp server, int count) throws IOException {
        List<Pair<Socket>> pairs = new ArrayList<>();
        try (ServerSocket listener = server.serverSocketFactory().createServerSocket(7000, 0, SERVER)) {
            while (pairs.size() < count) {
                pairs.add(new Pair<>(client.socketFactory().createSocket(SERVER, 7000), listener.accept()));
            }
        }
        return pairs;
    }

    private static Future<Socket> startWriting(Simulation simulation, Socket socket) {
        return simulation.start("writer", () -> {
            socket.getOutputStream().write(DATA);
            return socket;
        });
    }

    private static void readAll(Socket socket) throws IOException {
        assertThat(Arrays.mismatch(socket.getInputStream().readNBytes(DATA.length), DATA))
                .isNegative();
    }

    @Test
    void socketsThatAreRefusedBuffersStillCarryEverything() throws Exception {
        try (Simulation simulation = new Simulation(1);
                Sdp client = open(simulation, "192.0.2.1", "1");
                Sdp server = open(simulation, "192.0.2.2", "1")) {
            List<Pair<Socket>> pairs = connect(client, server, 8);
            pairs.forEach(pair -> {
                var _ = startWriting(simulation, pair.client());
                var _ = startWriting(simulation, pair.server());
            });
            simulation.runFor(Duration.ofSeconds(3));

            // The last have no buffers, and the first keep theirs meanwhile.
            for (Pair<Socket> pair : pairs.reversed()) {
                for (Sdp end : List.of(client, server)) {
                    assertThat(end.counters().get("buffer_bytes")).isBetween(1L, 1L << 20);
                    assertThat(end.counters().get("buffers_refused")).isPositive();
                }
                readAll(pair.client());
                readAll(pair.server());
            }

            simulation.runFor(Duration.ofSeconds(5));
            assertThat(List.of(client.counters(), server.counters()))
                    .allSatisfy(counters -> assertThat(counters)
                            .containsEntry("buffer_bytes", 0L)
                            .containsEntry("resets", 0L));
        }
    }

    @Test
    void aWriterThatWasRefusedARingGetsOneThatComesFree() throws Exception {
        try (Simulation simulation = new Simulation(1);
                Sdp client = open(simulation, "192.0.2.1", "1");
                Sdp server = open(simulation, "192.0.2.2", "0")) {
            List<Pair<Socket>> pairs = connect(client, server, 4);
            for (Pair<Socket> pair : pairs.subList(0, 3)) {
                pair.client().getOutputStream().write(DATA);
            }
            Future<Socket> write = startWriting(simulation, pairs.getLast().client());
            simulation.runFor(Duration.ofSeconds(10));
            assertThat(write).isNotDone();

            readAll(pairs.getFirst().server());
            simulation.runFor(Duration.ofSeconds(2));

            assertThat(write).isDone();
            for (Pair<Socket> pair : pairs.subList(1, 4)) {
                readAll(pair.server());
            }
        }
    }

    @Test
    void aCloseWhosePeerWasRefusedAnOverflowBufferEndsWhenOneComesFree() throws Exception {
        try (Simulation simulation = new Simulation(1);
                Sdp client = open(simulation, "192.0.2.1", "4");
                Sdp server = open(simulation, "192.0.2.2", "1")) {
            List<Pair<Socket>> pairs = connect(client, server, 3);
            for (Pair<Socket> pair : pairs) {
                pair.client().getOutputStream().write(DATA);
                pair.client().shutdownOutput();
                simulation.runFor(Duration.ofSeconds(1));
            }
            Socket second = pairs.get(1).server();
            Socket last = pairs.getLast().server();
            assertThat(last.getInputStream().available()).isLessThan(DATA.length);

            readAll(pairs.getFirst().server());
            readAll(second);
            simulation.runFor(Duration.ofSeconds(3));

            assertThat(last.getInputStream().available()).isEqualTo(DATA.length);
            readAll(last);
        }
    }

    @Test
    void anAcceptedSocketDoesNotKeepItsRequest() throws Exception {
        List<WeakReference<ConnectRequest>> requests = new ArrayList<>();
        try (Simulation simulation = new Simulation(1);
                Sdp client = open(simulation, "192.0.2.1", "1");
                Sdp server = Sdp.on(
                        simulation.addHost("192.0.2.2").open(provider),
                        request -> requests.add(new WeakReference<>(request)))) {
            Socket accepted = connect(client, server, 1).getFirst().server();
            simulation.runFor(Duration.ofSeconds(1));
            System.gc();

            assertThat(requests).singleElement().matches(request -> request.refersTo(null));
            assertThat(accepted.isConnected()).isTrue();
        }
    }

    @Test
    void aLimitThatIsNoNumberIsRefusedByName() throws IOException {
        try (Simulation simulation = new Simulation(1)) {
            assertThatThrownBy(() -> open(simulation, "192.0.2.1", "1g"))
                    .hasMessage(LIMIT + " must be a number of mebibytes, not '1g'");
        }
    }
}
