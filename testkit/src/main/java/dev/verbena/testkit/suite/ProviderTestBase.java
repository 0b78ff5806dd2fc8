package dev.verbena.testkit.suite;

import static java.net.StandardProtocolFamily.INET;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Access;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.Feature;
import dev.verbena.GuardOptions;
import dev.verbena.GuardReport;
import dev.verbena.Limit;
import dev.verbena.Listener;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Resource;
import dev.verbena.testkit.internal.GuardExpectations;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.function.UnaryOperator;
import java.util.logging.Logger;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * What each test starts with, and the steps that many share. There are two devices, a listening port, and a queue pair on
 * each device that is not connected.
 */
abstract class ProviderTestBase extends SuiteAssertions {
    static final int KIB = 1 << 10;
    static final int MIB = 1 << 20;
    static final long GIB = 1L << 30;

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

    private final Logger log = Logger.getLogger("dev.verbena");
    private final List<Kept> kept = new CopyOnWriteArrayList<>();

    /** The instance in which this test is nested. */
    private @Nullable ProviderSuite suite;

    @RegisterExtension
    final BeforeEachCallback suiteFinder = context -> suite =
            context.getRequiredTestInstances().findInstance(ProviderSuite.class).orElseThrow();

    @BeforeEach
    final void open() throws IOException {
        // Reports that fail the test are listed in its failure.
        log.setFilter(entry -> !String.valueOf(entry.getMessage()).startsWith("guard, "));
        fixture = requireNonNull(suite).newFixture();
        openDevices(INET);
    }

    final void openDevices(StandardProtocolFamily family) throws IOException {
        client = fixture.openClient(family, this::adjust);
        server = fixture.openServer(family, this::adjust);
        acceptor = keep(server.connectionManager().listen(fixture.listenAddress(family)));
        near = queuePairOn(client);
        far = queuePairOn(server);
    }

    DeviceOptions adjust(DeviceOptions options) {
        return options.withGuard(GuardOptions.defaults().withListener(guard::onReport));
    }

    @AfterEach
    final void close() throws Exception {
        try (AutoCloseable _ = this::checkGuard;
                Fixture _ = fixture;
                AutoCloseable _ = () -> closeWith(server);
                AutoCloseable _ = () -> closeWith(client)) {
            List<Event> events = new ArrayList<>();
            client.events().poll(events::add, Integer.MAX_VALUE);
            server.events().poll(events::add, Integer.MAX_VALUE);
            assertThat(events).noneMatch(Event.DeviceFailed.class::isInstance);
        }
    }

    private void checkGuard() {
        log.setFilter(null);
        assertThat(guard.problems().toList()).as("the guard's reports").isEmpty();
    }

    /** Says that the test closes a device with objects open on it. */
    final void expectLeaks() {
        guard.expect(GuardReport.Check.LEAK, "still open");
    }

    /** Has this closed when the test ends. Anything else that the test leaves open is a leak, and fails it. Any thread. */
    final <T extends Resource> T keep(T resource) {
        // Tests of the footprint must not find closed objects here.
        kept.removeIf(old -> old.device.isClosed() || old.isClosed.getAsBoolean());
        kept.add(new Kept(resource.device(), resource::isClosed, resource::closeLater));
        return resource;
    }

    final Connection keep(Connection connection) {
        kept.add(new Kept(connection.domain().device(), () -> false, connection::closeLater));
        return connection;
    }

    /** Closes what was kept of a device, in whatever order it needs, and the device. */
    final void closeWith(Device device) {
        if (!device.isClosed()) {
            kept.stream().filter(each -> each.device.equals(device)).forEach(each -> each.closeLater.run());
        }
        device.close();
    }

    final TestQueuePair queuePairOn(Device device) throws RdmaException {
        return queuePairOn(device, UnaryOperator.identity());
    }

    final TestQueuePair queuePairOn(Device device, UnaryOperator<QueuePairOptions> shape) throws RdmaException {
        return new TestQueuePair(device, 0, shape, this::keep);
    }

    /** Returns whether the device lacks a feature, in which case it must refuse each of these uses of it. */
    final boolean lacks(Feature feature, Call.Action... uses) {
        if (!supports(feature)) {
            List.of(uses).forEach(use -> assertLacks(feature, use));
        }
        return !supports(feature);
    }

    final boolean has(Fixture.Quirk quirk) {
        return fixture.quirks().contains(quirk);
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

    final void connect(ConnectParameters both) throws RdmaException {
        connect(both, both);
    }

    final void connect(ConnectParameters offer, ConnectParameters answer) throws RdmaException {
        connect(request(near, acceptor.localAddress(), offer), near, far, answer);
    }

    /** Connects through a relay, which lets about {@code bytes} more pass in one direction. */
    final Relay connectAndHold(Relay.Direction direction, long bytes) throws IOException {
        Relay relay = fixture.relayTo(acceptor.localAddress());
        connect(request(near, relay.address(), DEFAULTS), near, far, DEFAULTS);
        relay.holdAfter(direction, bytes);
        return relay;
    }

    private static void connect(ConnectRequest request, TestQueuePair from, TestQueuePair to, ConnectParameters answer)
            throws RdmaException {
        request.accept(to.queuePair, answer);
        from.next(Event.Connected.class);
        to.next(Event.Connected.class);
    }

    /** Connects {@link #near} with the call that blocks. */
    final PeerInfo connectTo(InetSocketAddress peer, Duration timeout) throws RdmaException {
        return client.connectionManager().connect(near.queuePair, peer, DEFAULTS.withTimeout(timeout));
    }

    /** Starts to connect, and returns the request as the {@link #acceptor} sees it. */
    final ConnectRequest request(TestQueuePair from, InetSocketAddress address, ConnectParameters offer)
            throws RdmaException {
        client.connectionManager().startConnect(from.queuePair, address, offer);
        return acceptor.next(PATIENCE);
    }

    /** Asserts that both devices still connect and carry messages. */
    final void assertDevicesWork() throws RdmaException {
        TestQueuePair from = queuePairOn(client);
        TestQueuePair to = queuePairOn(server);
        connect(from, to);
        from.assertReaches(to);
        to.assertReaches(from);
    }

    final Acceptor listen(AcceptorOptions options) throws RdmaException {
        return keep(server.connectionManager().listen(fixture.listenAddress(INET), options));
    }

    final Listener listen(ConnectionOptions options) throws RdmaException {
        return listen(fixture.listenAddress(INET), options);
    }

    final Listener listen(InetSocketAddress address, ConnectionOptions options) throws RdmaException {
        Listener listener = server.listen(address, options);
        kept.add(new Kept(server, () -> false, listener::closeLater));
        return listener;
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

    static RemoteRegion readable(Region region) throws RdmaException {
        return region.share(Access.REMOTE_READ).remote();
    }

    static RemoteRegion writable(Region region) throws RdmaException {
        return region.share(Access.REMOTE_WRITE).remote();
    }

    static RemoteRegion readWritable(Region region) throws RdmaException {
        return region.share(Access.REMOTE_READ, Access.REMOTE_WRITE).remote();
    }

    private record Kept(Device device, BooleanSupplier isClosed, Runnable closeLater) {}

    /** Both ends of a {@link Connection}. */
    record Ends(Connection near, Connection far) {
        /** Grants a region of the far end to the near one. */
        RemoteRegion share(Region region, Access... access) throws RdmaException {
            return far.share(region, access).remote();
        }

        void assertWorks() throws RdmaException {
            near.send(Bytes.random(8, 8));
            assertReceives(far, Bytes.random(8, 8));
            far.send(Bytes.random(8, 9));
            assertReceives(near, Bytes.random(8, 9));
        }
    }
}
