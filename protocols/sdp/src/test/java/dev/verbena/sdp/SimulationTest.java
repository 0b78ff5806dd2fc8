package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.sdp.jdk.Router;
import dev.verbena.sdp.jdk.RoutingRules;
import dev.verbena.sdp.jdk.SdpRoutes;
import dev.verbena.sdp.jdk.SocketFactories;
import dev.verbena.sdp.stream.SdpStack;
import dev.verbena.testkit.Host;
import dev.verbena.testkit.Simulation;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.channels.spi.SelectorProvider;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Blocking sockets on the simulator's clock and threads. */
@ParameterizedClass
@ValueSource(strings = {"iwarp", "roce"})
class SimulationTest {
    private static final InetSocketAddress SERVER = new InetSocketAddress("192.0.2.2", 7000);
    private static final byte[] DATA = random(600_000);

    @Parameter
    String provider;

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    void streamsCrossAFaultyNetworkWholeAndASeedReplays(long seed) throws Exception {
        assertThat(exchange(seed)).isEqualTo(exchange(seed));
    }

    /** Each end of three connections has a writer, and a reader that pauses. Returns the run's digest. */
    private String exchange(long seed) throws Exception {
        SplittableRandom random = new SplittableRandom(seed);
        try (Simulation simulation = new Simulation(seed)) {
            List<Host> hosts = List.of(simulation.addHost("192.0.2.1"), simulation.addHost("192.0.2.2"));
            List<Device> devices =
                    List.of(hosts.getFirst().open(provider), hosts.getLast().open(provider));
            hosts.forEach(host -> host.setFaults("delay=1ms,loss=1%"));
            try (Sdp client = Sdp.on(devices.getFirst());
                    Sdp server = Sdp.on(devices.getLast());
                    ServerSocket listener = listen(server)) {
                List<Future<?>> calls = new ArrayList<>();
                for (int count = 0; count < 3; count++) {
                    Socket near = client.socketFactory().createSocket(SERVER.getAddress(), SERVER.getPort());
                    for (Socket end : List.of(near, listener.accept())) {
                        SplittableRandom sizes = random.split();
                        SplittableRandom pauses = random.split();
                        calls.add(simulation.start("writer", () -> write(end, sizes)));
                        calls.add(simulation.start("reader", () -> read(end, pauses, simulation)));
                    }
                }
                for (Future<?> call : calls) {
                    call.get();
                }
                assertThat(List.of(client.counters(), server.counters()))
                        .allSatisfy(counters -> assertThat(counters).containsEntry("resets", 0L));
            }
            assertThat(devices).flatMap(device -> device.guard().reports()).isEmpty();
            return simulation.digest();
        }
    }

    private static ServerSocket listen(Sdp sdp) throws IOException {
        return sdp.serverSocketFactory().createServerSocket(SERVER.getPort(), 0, SERVER.getAddress());
    }

    private static Socket write(Socket socket, SplittableRandom sizes) throws IOException {
        for (int at = 0, size; at < DATA.length; at += size) {
            size = Math.min(1 + sizes.nextInt(1 << sizes.nextInt(19)), DATA.length - at);
            socket.getOutputStream().write(DATA, at, size);
        }
        socket.shutdownOutput();
        return socket;
    }

    private static Socket read(Socket socket, SplittableRandom pauses, Simulation simulation) throws IOException {
        byte[] copy = new byte[DATA.length];
        for (int at = 0; at < copy.length; ) {
            at += socket.getInputStream().read(copy, at, Math.min(1 + pauses.nextInt(50_000), copy.length - at));
            simulation.runFor(Duration.ofMillis(pauses.nextInt(8) == 0 ? pauses.nextInt(100) : 0));
        }
        assertThat(Arrays.mismatch(copy, DATA)).isNegative();
        assertThat(socket.getInputStream().read()).isEqualTo(-1);
        return socket;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPeerThatTakesNothingIsGivenThreeMinutesAndThenTheCloseThrows(boolean closesDevice) throws Exception {
        try (Simulation simulation = new Simulation(1)) {
            Device device = simulation.addHost("192.0.2.1").open(provider);
            Sdp writer = Sdp.on(device);
            StoppedPeer peer = new StoppedPeer(
                    simulation
                            .addHost("192.0.2.2")
                            .open(DeviceOptions.of(provider).withSetting("guard", "false")),
                    SERVER,
                    call -> {
                        var _ = simulation.start("peer", call);
                    });
            try (Socket socket = writer.socketFactory().createSocket()) {
                socket.connect(peer.address());
                socket.getOutputStream().write(DATA, 0, 200_000);
            }

            assertThatThrownBy(closesDevice ? device::close : writer::close)
                    .isInstanceOf(UncheckedIOException.class)
                    .hasMessageContaining("could not deliver")
                    .hasMessageContaining("192.0.2.2:7000")
                    .hasMessageContaining("180 s");

            assertThat(simulation.elapsed()).isBetween(Duration.ofSeconds(180), Duration.ofSeconds(190));
            assertThat(writer.counters()).containsEntry("undelivered", 1L);
            assertThat(device.isClosed()).isEqualTo(closesDevice);
            assertThat(device.guard().reports()).isEmpty();
        }
    }

    /** Each run of a connection's timer asks its socket whether keep-alive is on. */
    @Test
    void anIdleConnectionRunsNoTimerAndAReadTimesOutOnTheDevicesClock() throws Exception {
        AtomicInteger asked = new AtomicInteger();
        Socket keeper = new Socket() {
            @Override
            public boolean getKeepAlive() throws SocketException {
                asked.getAndIncrement();
                return super.getKeepAlive();
            }
        };
        try (Simulation simulation = new Simulation(1);
                Sdp server = Sdp.on(simulation.addHost("192.0.2.2").open(provider));
                SdpStack stack = new SdpStack(simulation.addHost("192.0.2.1").open(provider), false, _ -> true)) {
            listen(server);
            Router router = new Router(
                    RoutingRules.ALL,
                    new SdpRoutes(stack, SelectorProvider.provider()),
                    SelectorProvider.provider(),
                    () -> keeper,
                    ServerSocket::new);
            Socket socket = SocketFactories.sockets(router).createSocket(SERVER.getAddress(), SERVER.getPort());
            socket.getOutputStream().write(1);
            simulation.runFor(Duration.ofSeconds(1));
            assertThat(asked.getAndSet(0)).isPositive();

            simulation.runFor(Duration.ofMinutes(5));
            assertThat(asked).hasValue(0);

            Duration before = simulation.elapsed();
            socket.setSoTimeout(60_000);
            assertThatThrownBy(socket.getInputStream()::read).isInstanceOf(SocketTimeoutException.class);
            assertThat(simulation.elapsed().minus(before)).isEqualTo(Duration.ofMinutes(1));
        }
    }
}
