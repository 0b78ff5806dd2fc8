package dev.verbena.cli.perf;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.cli.Run;
import dev.verbena.cli.ping.PingTest;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.time.Duration;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** How the servers of {@code ping} and {@code perf} judge a client that is silent, or leaves early. Only Linux has 127.0.0.2. */
@EnabledOnOs(OS.LINUX)
class SilenceTest {
    private DatagramSocket reserved;

    @BeforeEach
    void pickPort() throws IOException {
        reserved = new DatagramSocket(0, InetAddress.ofLiteral("127.0.0.3"));
        System.setProperty("verbena.roce.port", String.valueOf(reserved.getLocalPort()));
    }

    @AfterEach
    void releasePort() {
        System.clearProperty("verbena.roce.port");
        System.clearProperty("verbena.cli.stallMillis");
        reserved.close();
    }

    private static Device open(String provider) throws IOException {
        return Verbena.open(DeviceOptions.of(provider).withLocalAddress(InetAddress.ofLiteral("127.0.0.2")));
    }

    @Test
    void byDefaultAPeerOutlastsACutAndTheRetransmissionAfterIt() {
        assertThat(RdmaEndpoint.stallLimit()).isGreaterThanOrEqualTo(Duration.ofSeconds(150));
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void anIdleClientOutlivesALaterOneThatStallsInMidPing(String provider) throws Exception {
        System.setProperty("verbena.cli.stallMillis", "1500");
        ConnectionOptions raw = ConnectionOptions.defaults().raw();
        try (Run server = Run.start("ping --listen 127.0.0.1:0 --provider " + provider);
                Device device = open(provider);
                Connection idle = device.connect(server.socketAddress(), raw);
                Connection stalled = device.connect(server.socketAddress(), raw)) {
            beginPing(idle);
            PingTest.advertise(
                    idle, idle.share(idle.allocate(8), Access.REMOTE_WRITE).remote());
            PingTest.receive(idle);
            beginPing(stalled);
            assertThat(server.err.awaitContaining("WARN  dropped ")).contains("has not answered for 1.5 s");
            assertThatThrownBy(() -> PingTest.receive(stalled)).isInstanceOf(IOException.class);
            beginPing(idle);
        }
    }

    private static void beginPing(Connection client) throws IOException {
        PingTest.advertise(
                client, client.share(client.allocate(8), Access.REMOTE_READ).remote());
        PingTest.receive(client);
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void aTestThatIsStoppedHalfwayIsNotLoggedAsServed(String provider) throws Exception {
        try (Run server = Run.start("perf --listen 127.0.0.1:0 --provider " + provider);
                Device device = open(provider)) {
            PerfClient client = new PerfClient(device, server.socketAddress());
            FutureTask<Measurement> test = new FutureTask<>(
                    () -> client.run(new Workload(PerfOperation.SEND, true, 64, 1, false), Duration.ofMinutes(1)));
            Thread thread = Thread.ofPlatform().start(test);
            while (device.counters().get("receive.messages") == 0 && !test.isDone()) {
                LockSupport.parkNanos(1_000_000);
            }
            thread.interrupt();
            assertThatThrownBy(test::get).hasMessageContaining("stopped before the end");
            assertThat(server.err.awaitContaining("WARN  dropped ")).contains("lost the connection");
        }
    }
}
