package dev.verbena.system;

import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Access;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.Host;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Simulation;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Under default settings, silence of up to a minute ends nothing, and a dead peer is found. */
@ParameterizedClass
@ValueSource(strings = {"iwarp", "roce"})
class SilenceTest {
    private static final Duration CUT = ofSeconds(60);

    @AutoClose
    private final Simulation simulation = new Simulation(1);

    private final Host near = simulation.addHost("192.0.2.1");
    private final Host far = simulation.addHost("192.0.2.2");
    private final MemorySegment message = MemorySegment.ofArray(new byte[100]);
    private final String provider;
    private final Device client;
    private final Device server;
    private final Listener listener;

    SilenceTest(String provider) throws RdmaException {
        this.provider = provider;
        client = near.open(provider);
        server = far.open(provider);
        listener = server.listen(new InetSocketAddress(far.address(), 7471));
    }

    private Pair<Connection> connect(Listener to, ConnectionOptions options) throws Exception {
        Future<Connection> accepted = simulation.start("accept", to::accept);
        return new Pair<>(client.connect(to.localAddress(), options), accepted.get());
    }

    private Pair<Connection> connect(ConnectionOptions options) throws Exception {
        return connect(listener, options);
    }

    private Pair<Connection> connect() throws Exception {
        return connect(ConnectionOptions.defaults());
    }

    private void cutForAMinute() {
        simulation.partition(near, far);
        var _ = simulation.start("heal", () -> {
            simulation.runFor(CUT);
            simulation.heal(near, far);
            return null;
        });
    }

    @Test
    void acceptAndReceiveWaitForHours() throws Exception {
        Future<Long> served = simulation.start("server", () -> listener.accept().receive(message));
        simulation.runFor(Duration.ofHours(2));
        Connection connection = client.connect(listener.localAddress());
        simulation.runFor(Duration.ofHours(2));

        connection.send(message);

        assertThat(served.get()).isEqualTo(100);
    }

    @Test
    void aTimeoutInTheOptionsAppliesToReceive() throws Exception {
        Pair<Connection> pair = connect(ConnectionOptions.defaults().withTimeout(ofSeconds(7)));
        Duration start = simulation.elapsed();

        assertFails(Reason.TIMED_OUT, () -> pair.client().receive(message));

        assertThat(simulation.elapsed().minus(start)).hasSeconds(7);
        assertThat(pair.client().isConnected()).isTrue();
    }

    /** The cut begins at each phase of the keep-alives. */
    @ParameterizedTest
    @ValueSource(ints = {0, 5_000, 11_999, 12_001, 14_999, 23_999, 24_001, 29_999})
    void anIdleConnectionOutlastsACut(int idleMillis) throws Exception {
        Pair<Connection> pair = connect();
        simulation.runFor(Duration.ofMillis(idleMillis));

        cutForAMinute();
        simulation.runFor(ofMinutes(10));

        pair.client().send(message);
        assertThat(pair.server().receive(message)).isEqualTo(100);
    }

    @ParameterizedTest
    @ValueSource(strings = {"send", "reply", "read", "write", "atomic", "close"})
    void aCallOutlastsACut(String call) throws Exception {
        Pair<Connection> pair = connect();
        Region local = pair.client().allocate(1 << 20);
        RemoteRegion remote = pair.server()
                .share(pair.server().allocate(1 << 20), Access.values())
                .remote();
        simulation.runFor(ofSeconds(11));
        Duration start = simulation.elapsed();

        cutForAMinute();
        switch (call) {
            case "send" -> sendAndReceive(pair.client(), pair.server());
            case "reply" -> sendAndReceive(pair.server(), pair.client());
            case "read" -> pair.client().read(remote, 0, local, 0, local.length());
            case "write" -> pair.client().write(local, 0, remote, 0, local.length());
            case "atomic" -> pair.client().fetchAndAdd(remote, 0, 1);
            default -> {
                pair.client().send(message);
                pair.client().close();
                assertThat(pair.server().receive(message)).isEqualTo(100);
                assertThat(pair.server().receive(message)).isEqualTo(-1);
            }
        }

        assertThat(simulation.elapsed().minus(start)).isBetween(CUT, CUT.plusSeconds(2));
    }

    private void sendAndReceive(Connection from, Connection to) throws RdmaException {
        from.send(message);
        assertThat(to.receive(message)).isEqualTo(100);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aDeadPeerIsFound(boolean withDataInFlight) throws Exception {
        Pair<Connection> pair = connect();
        simulation.partition(near, far);
        if (withDataInFlight) {
            pair.client().send(message);
        }

        assertFails(Reason.CONNECTION_LOST, () -> pair.client().receive(message));

        assertThat(simulation.elapsed()).isBetween(CUT, ofSeconds(91));
        // The program has been told.
        pair.client().close();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void closeReportsWhatADeadPeerNeverGot(boolean closesDevice) throws Exception {
        Pair<Connection> pair = connect();
        simulation.partition(near, far);
        pair.client().send(message);

        UncheckedIOException thrown =
                assertThrows(UncheckedIOException.class, closesDevice ? client::close : pair.client()::close);

        assertThat(((RdmaException) thrown.getCause()).reason()).isEqualTo(Reason.CONNECTION_LOST);
        assertThat(client.isClosed()).isEqualTo(closesDevice);
        assertFails(Reason.CONNECTION_LOST, () -> pair.server().receive(message));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void retryCountsSetByHandKeepTheirMeaningAtBothEnds(boolean serverSends) throws Exception {
        Pair<Connection> pair = connect(ConnectionOptions.defaults()
                .withParameters(ConnectParameters.defaults().withRetries(7, 7)));
        Connection sender = serverSends ? pair.server() : pair.client();
        simulation.partition(near, far);
        sender.send(message);

        assertFails(Reason.CONNECTION_LOST, () -> sender.receive(message));

        // Eight ACK timeouts of 537 ms. iWARP has no retry count.
        assertThat(simulation.elapsed()).hasSeconds(provider.equals("roce") ? 4 : 90);
    }

    /** Neither can confirm by a Read. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void closeWaitsForTheDeliveryInRawModeAndWithoutReads(boolean raw) throws Exception {
        ConnectionOptions options = raw
                ? ConnectionOptions.defaults().raw()
                : ConnectionOptions.defaults()
                        .withParameters(ConnectParameters.defaults().withReadDepths(0, 0));
        Listener own = server.listen(new InetSocketAddress(far.address(), 0), options);
        Pair<Connection> healed = connect(own, options);
        Pair<Connection> lost = connect(own, options);

        cutForAMinute();
        healed.client().send(message);
        healed.client().close();
        assertThat(simulation.elapsed()).isGreaterThanOrEqualTo(CUT);
        assertThat(healed.server().receive(message, Duration.ZERO)).isEqualTo(100);

        simulation.partition(near, far);
        lost.client().send(message);
        assertThrows(UncheckedIOException.class, lost.client()::close);
    }

    @Test
    void aDeviceThatClosesDuringACutStillTellsItsPeerTheEnd() throws Exception {
        Pair<Connection> pair = connect();
        cutForAMinute();
        Future<Duration> second = simulation.start("second closer", () -> {
            simulation.runFor(ofSeconds(1));
            client.close();
            return simulation.elapsed();
        });

        client.close();

        assertThat(simulation.elapsed()).isGreaterThanOrEqualTo(CUT);
        assertThat(second.get()).isGreaterThanOrEqualTo(CUT);
        assertThat(pair.server().receive(message)).isEqualTo(-1);
    }

    @Test
    void aVanishedClientDoesNotHoldUpTheEndOfAServer() throws Exception {
        Future<?> serving = simulation.start("server", () -> {
            listener.serve(peer -> {
                simulation.runFor(ofSeconds(1));
                peer.send(message);
                peer.receive(message);
            });
            return null;
        });
        client.connect(listener.localAddress());
        simulation.runFor(Duration.ofMillis(1));
        simulation.partition(near, far);

        assertThat(listener.drain(ofSeconds(2))).isFalse();
        serving.get();
        server.close();

        assertThat(simulation.elapsed()).isLessThan(ofSeconds(5));
    }

    @Test
    void aListenerWaitsForAClientThatIsCutOffInMidHandshake() throws Exception {
        ConnectionOptions patient = ConnectionOptions.defaults()
                .withParameters(ConnectParameters.defaults().withTimeout(ofMinutes(2)));
        Future<Connection> connecting =
                simulation.start("client", () -> client.connect(listener.localAddress(), patient));
        simulation.runFor(Duration.ofMillis(1));

        cutForAMinute();
        Connection accepted = listener.accept(ofMinutes(2));

        sendAndReceive(connecting.get(), accepted);
    }

    @Test
    void anInterruptedThreadStillClosesInOrder() throws Exception {
        Pair<Connection> pair = connect();
        sendAndReceive(pair.client(), pair.server());

        Thread.currentThread().interrupt();
        pair.client().close();

        assertThat(Thread.interrupted()).isTrue();
        assertThat(pair.server().receive(message)).isEqualTo(-1);
    }

    private static void assertFails(Reason reason, Executable call) {
        assertThat(assertThrows(RdmaException.class, call).reason()).isEqualTo(reason);
    }
}
