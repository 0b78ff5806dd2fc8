package dev.verbena.testkit.suite;

import static dev.verbena.testkit.suite.Bytes.assertSameBytes;
import static dev.verbena.testkit.suite.Patience.PATIENCE;
import static dev.verbena.testkit.suite.TestResources.keep;
import static java.net.StandardProtocolFamily.INET;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.Feature;
import dev.verbena.GuardOptions;
import dev.verbena.Limit;
import dev.verbena.LimitExceededException;
import dev.verbena.Listener;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.UnsupportedFeatureException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.util.ArrayList;
import java.util.List;
import org.assertj.core.api.AbstractThrowableAssert;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * What each test starts with, and the steps that many share. There are two devices, a listening port, and a queue pair on
 * each device that is not connected.
 */
abstract class ProviderTestBase {
    static final ConnectParameters DEFAULTS = ConnectParameters.defaults().withTimeout(PATIENCE);
    static final ConnectionOptions OPTIONS =
            ConnectionOptions.defaults().withTimeout(PATIENCE).withParameters(DEFAULTS);

    final GuardExpectations guard = new GuardExpectations();

    Fixture fixture;
    Device client;
    Device server;
    Acceptor acceptor;

    /** On the client. */
    TestQueuePair near;

    /** On the server. */
    TestQueuePair far;

    /** The instance in which this test is nested. */
    private @Nullable ProviderSuite suite;

    @RegisterExtension
    final BeforeEachCallback suiteFinder = context -> suite =
            context.getRequiredTestInstances().findInstance(ProviderSuite.class).orElseThrow();

    @BeforeEach
    final void open() throws IOException {
        fixture = requireNonNull(suite).newFixture();
        openDevices(INET);
    }

    final void openDevices(StandardProtocolFamily family) throws IOException {
        client = fixture.openClient(family, this::adjust);
        server = fixture.openServer(family, this::adjust);
        acceptor = keep(server.connectionManager().listen(fixture.listenAddress(family)));
        near = new TestQueuePair(client);
        far = new TestQueuePair(server);
    }

    DeviceOptions adjust(DeviceOptions options) {
        return options.withGuard(GuardOptions.defaults().withListener(guard));
    }

    @AfterEach
    final void close() throws Exception {
        try (guard;
                Fixture _ = fixture;
                AutoCloseable _ = () -> TestResources.closeWith(server);
                AutoCloseable _ = () -> TestResources.closeWith(client)) {
            List<Event> events = new ArrayList<>();
            client.events().poll(events::add, Integer.MAX_VALUE);
            server.events().poll(events::add, Integer.MAX_VALUE);
            assertThat(events).noneMatch(Event.DeviceFailed.class::isInstance);
        }
    }

    final boolean supports(Feature feature) {
        return client.capabilities().supports(feature);
    }

    final long limit(Limit limit) {
        return client.capabilities().limit(limit);
    }

    final int scaled(int count) {
        return Math.ceilDiv(count, fixture.scaleDown());
    }

    final void connect() throws RdmaException {
        connect(near, far);
    }

    final void connect(TestQueuePair from, TestQueuePair to) throws RdmaException {
        connect(request(from, acceptor.localAddress(), DEFAULTS), from, to, DEFAULTS);
    }

    final void connect(ConnectParameters offer, ConnectParameters answer) throws RdmaException {
        connect(request(near, acceptor.localAddress(), offer), near, far, answer);
    }

    final Relay connectThroughRelay() throws IOException {
        Relay relay = fixture.relayTo(acceptor.localAddress());
        connect(request(near, relay.address(), DEFAULTS), near, far, DEFAULTS);
        return relay;
    }

    private static void connect(ConnectRequest request, TestQueuePair from, TestQueuePair to, ConnectParameters answer)
            throws RdmaException {
        request.accept(to.queuePair, answer);
        from.next(Event.Connected.class);
        to.next(Event.Connected.class);
    }

    /** Connects {@link #near} with the call that blocks. */
    final PeerInfo connectTo(InetSocketAddress peer) throws RdmaException {
        return client.connectionManager().connect(near.queuePair, peer, DEFAULTS);
    }

    /** Starts to connect, and returns the request as the {@link #acceptor} sees it. */
    final ConnectRequest request(TestQueuePair from, InetSocketAddress address, ConnectParameters offer)
            throws RdmaException {
        client.connectionManager().startConnect(from.queuePair, address, offer);
        return acceptor.next(PATIENCE);
    }

    /** Asserts that both devices still connect and carry messages. */
    final void assertDevicesWork() throws RdmaException {
        TestQueuePair from = new TestQueuePair(client);
        TestQueuePair to = new TestQueuePair(server);
        connect(from, to);
        from.assertReaches(to);
        to.assertReaches(from);
    }

    final Acceptor listen(AcceptorOptions options) throws RdmaException {
        return keep(server.connectionManager().listen(fixture.listenAddress(INET), options));
    }

    final Listener listen(ConnectionOptions options) throws RdmaException {
        return keep(server, server.listen(fixture.listenAddress(INET), options));
    }

    final Ends ends() throws Exception {
        return ends(OPTIONS, OPTIONS);
    }

    final Ends ends(ConnectionOptions clientOptions, ConnectionOptions serverOptions) throws Exception {
        try (Listener listener = listen(serverOptions)) {
            return ends(listener, listener.localAddress(), clientOptions);
        }
    }

    final Ends ends(Listener listener, InetSocketAddress address, ConnectionOptions options) throws Exception {
        Call<Connection> accepted = Call.start(() -> listener.accept(PATIENCE));
        return new Ends(keep(client.connect(address, options)), keep(accepted.result()));
    }

    static void assertReceives(Connection connection, MemorySegment message) throws RdmaException {
        MemorySegment received = Bytes.blank((int) message.byteSize());
        assertThat(connection.receive(received)).isEqualTo(message.byteSize());
        assertSameBytes(received, message);
    }

    static AbstractThrowableAssert<?, RdmaException> assertFails(Reason reason, Call.Action call) {
        RdmaException failure = assertThrows(RdmaException.class, call::run);
        assertThat(failure.reason())
                .as("the reason of '%s'", failure.getMessage())
                .isEqualTo(reason);
        assertThat(failure.getMessage()).isNotBlank().hasLineCount(1);
        return assertThat(failure);
    }

    /** Asserts a refusal that names the limit, both numbers and a remedy. */
    static void assertExceeds(Limit limit, long requested, long allowed, Call.Action call) {
        LimitExceededException refusal = assertThrows(LimitExceededException.class, call::run);
        assertThat(refusal.limit()).isEqualTo(limit);
        assertThat(refusal.requested()).isEqualTo(requested);
        assertThat(refusal.allowed()).isEqualTo(allowed);
        assertThat(refusal).hasMessageContainingAll(limit.name(), " " + requested, " " + allowed, "; ");
    }

    static void assertLacks(Feature feature, Call.Action call) {
        UnsupportedFeatureException refusal = assertThrows(UnsupportedFeatureException.class, call::run);
        assertThat(refusal.feature()).isEqualTo(feature);
        assertThat(refusal).hasMessageContaining(feature.name());
    }

    static void assertIllegalState(String text, Call.Action call) {
        assertThat(assertThrows(IllegalStateException.class, call::run)).hasMessageContaining(text);
    }

    static void assertIllegalArgument(String text, Call.Action call) {
        assertThat(assertThrows(IllegalArgumentException.class, call::run)).hasMessageContaining(text);
    }

    /** Both ends of a {@link Connection}. */
    record Ends(Connection near, Connection far) {
        void assertWorks() throws RdmaException {
            near.send(Bytes.random(8, 8));
            assertReceives(far, Bytes.random(8, 8));
            far.send(Bytes.random(8, 9));
            assertReceives(near, Bytes.random(8, 9));
        }
    }
}
