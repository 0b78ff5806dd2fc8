package dev.verbena.testkit;

import static dev.verbena.testkit.internal.Waits.PATIENCE;

import dev.verbena.Acceptor;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.GuardReport;
import dev.verbena.Listener;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.soft.SoftProvider;
import dev.verbena.spi.Provider;
import dev.verbena.testkit.internal.FaultSwitch;
import dev.verbena.testkit.internal.GuardExpectations;
import dev.verbena.testkit.internal.Waits;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The two devices of one test, as {@link WithVerbena} set them up. What it makes, it closes. Whatever else is still open
 * when the test ends is a leak.
 */
public final class Testbed {
    private final long seed;
    private final @Nullable Simulation simulation;
    private final GuardExpectations expectations = new GuardExpectations();
    private final List<Throwable> closeFailures = new ArrayList<>();
    private final List<Device> devices = new ArrayList<>();
    private final List<Host> hosts = new ArrayList<>();
    private final List<Consumer<String>> faultSwitches = new ArrayList<>();
    private final Deque<BackgroundTask<?>> backgroundTasks = new ConcurrentLinkedDeque<>();
    private final Deque<AutoCloseable> owned = new ConcurrentLinkedDeque<>();
    private final InetAddress serverAddress;

    Testbed(WithVerbena wanted, long seed) throws RdmaException {
        this.seed = seed;
        InetAddress clientAddress = address(wanted.clientAddress(), wanted.simulated(), "192.0.2.1");
        DeviceOptions options = options(wanted);
        // Two RoCE devices cannot share an address.
        boolean apart = options.provider().equals("roce")
                && !wanted.simulated()
                && wanted.serverAddress().isEmpty();
        serverAddress = address(apart ? "127.0.0.2" : wanted.serverAddress(), wanted.simulated(), "192.0.2.2");
        simulation = wanted.simulated() ? new Simulation(seed) : null;
        SplittableRandom seeds = new SplittableRandom(seed);
        try {
            devices.add(open(options, clientAddress, seeds.split()));
            devices.add(open(options, serverAddress, seeds.split()));
        } catch (RdmaException | RuntimeException e) {
            devices.forEach(Device::close);
            if (simulation != null) {
                simulation.close();
            }
            throw e;
        }
    }

    private static InetAddress address(String given, boolean simulated, String inSimulation) {
        if (given.isEmpty()) {
            return simulated ? InetAddress.ofLiteral(inSimulation) : InetAddress.getLoopbackAddress();
        }
        return InetAddress.ofLiteral(given);
    }

    private static DeviceOptions options(WithVerbena wanted) {
        DeviceOptions options =
                wanted.provider().isEmpty() ? DeviceOptions.defaults() : DeviceOptions.of(wanted.provider());
        for (String setting : wanted.settings()) {
            String[] parts = setting.split("=", 2);
            if (parts.length < 2) {
                throw new IllegalArgumentException("bad setting '" + setting + "': write key=value");
            }
            options = options.withSetting(parts[0].strip(), parts[1].strip());
        }
        return options.withSetting("guard", String.valueOf(wanted.guard()));
    }

    private Device open(DeviceOptions shared, InetAddress address, SplittableRandom seeds) throws RdmaException {
        DeviceOptions options = shared.withLocalAddress(address);
        if (simulation != null) {
            Host host = simulation.addHost(address.getHostAddress());
            hosts.add(host);
            faultSwitches.add(host::setFaults);
            return host.open(options);
        }
        Provider provider = FaultSwitch.installed(options.provider());
        if (!(provider instanceof SoftProvider soft)) {
            return Verbena.open(provider, options);
        }
        FaultSwitch faults = new FaultSwitch(SoftProvider::openSockets, seeds);
        faultSwitches.add(faults::set);
        return faults.open(soft, options);
    }

    public Device client() {
        return devices.getFirst();
    }

    public Device server() {
        return devices.getLast();
    }

    /** Returns the address at which the server's device can listen. */
    public InetAddress serverAddress() {
        return serverAddress;
    }

    /** Returns the seed, which follows from the test's name unless the system property {@code verbena.seed} is set. */
    public long seed() {
        return seed;
    }

    /**
     * Returns the simulation, for its clock and for more hosts.
     *
     * @throws IllegalStateException if the test is not simulated
     */
    public Simulation simulation() {
        if (simulation == null) {
            throw new IllegalStateException("this test runs on a real network; remove simulated = false");
        }
        return simulation;
    }

    /** Makes one more pair of connections. */
    public Pair<Connection> connect(ConnectionOptions options) throws IOException {
        try (Listener listener = server().listen(new InetSocketAddress(serverAddress, 0), options)) {
            return meet(() -> own(client().connect(listener.localAddress(), options)), () -> own(listener.accept()));
        }
    }

    /** Makes one more pair of bare queue pairs. {@code shape} may change the default options of each. */
    public Pair<QueuePairEnd> connectQueuePairs(UnaryOperator<QueuePairOptions> shape) throws IOException {
        QueuePairEnd near = new QueuePairEnd(client(), shape);
        owned.add(near::close);
        QueuePairEnd far = new QueuePairEnd(server(), shape);
        owned.add(far::close);
        ConnectParameters defaults = ConnectParameters.defaults();
        try (Acceptor acceptor = server().connectionManager().listen(new InetSocketAddress(serverAddress, 0))) {
            meet(
                    () -> client().connectionManager().connect(near.queuePair(), acceptor.localAddress(), defaults),
                    () -> acceptor.next(PATIENCE).accept(far.queuePair(), defaults));
        }
        return new Pair<>(near, far);
    }

    /** Connects on this thread, while another accepts. */
    private <T> Pair<T> meet(ScopedValue.CallableOp<T, IOException> connect, Callable<T> accept) throws IOException {
        BackgroundTask<T> accepted = startBackgroundTask("accept", accept);
        try {
            return new Pair<>(connect.call(), accepted.get());
        } catch (ExecutionException e) {
            throw e.getCause() instanceof IOException cause ? cause : new IOException(e.getCause());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while connecting");
        } finally {
            accepted.abandon();
        }
    }

    /**
     * Runs a task that may block on another thread, which is the simulation's if there is one. If it throws and the test
     * does not {@link Future#get} that, the test fails. If it outlasts the test, it is interrupted.
     */
    public <T> Future<T> start(String name, Callable<T> task) {
        return startBackgroundTask(name, task);
    }

    /**
     * Waits for a condition that nothing announces, for up to a minute of real or simulated time.
     *
     * @throws AssertionError if it does not come to hold
     */
    public void until(BooleanSupplier condition) {
        if (simulation == null) {
            Waits.until(condition::getAsBoolean);
        } else if (!simulation.runUntil(condition, PATIENCE)) {
            throw Waits.timedOut();
        }
    }

    private <T> BackgroundTask<T> startBackgroundTask(String name, Callable<T> task) {
        BackgroundTask<T> background = new BackgroundTask<>(simulation, name, task);
        backgroundTasks.add(background);
        return background;
    }

    /**
     * Replaces the faults of both devices, simulated or not. Times and calls are counted from now.
     *
     * @param specification as for {@link DeviceOptions#withFaults}; the empty string ends all faults
     * @throws IllegalStateException unless the provider is a software one
     */
    public void setFaults(String specification) {
        if (faultSwitches.isEmpty()) {
            throw new IllegalStateException(client() + " cannot cause faults; use a software provider, such as iwarp");
        }
        faultSwitches.forEach(faults -> faults.accept(specification));
    }

    /** {@linkplain Simulation#partition Parts} the client from the server. Only in a simulation. */
    public void partition() {
        simulation().partition(hosts.getFirst(), hosts.getLast());
    }

    public void heal() {
        simulation().heal(hosts.getFirst(), hosts.getLast());
    }

    /** Allows reports of one kind, and fails the test unless there is one by the time that the devices have closed. */
    public void expectReport(GuardReport.Check check) {
        expectReport(check, "");
    }

    /** The same, for just those whose {@linkplain GuardReport#message message} contains a text. */
    public void expectReport(GuardReport.Check check, String text) {
        expectations.expect(check, text);
    }

    /** A test may end with messages under way, or lost to its faults, which {@link Connection#close} would report. */
    private Connection own(Connection connection) {
        owned.add(connection::abort);
        return connection;
    }

    /** Throws the report of a thread that blocked outside the simulator, if no call has thrown it yet. */
    void throwUntoldFailure(@Nullable Throwable consequence) {
        if (simulation != null) {
            simulation.world.throwUntoldFailure(consequence);
        }
    }

    /** Closes everything, and throws an {@link AssertionError} if the test has left anything wrong. */
    void close() {
        // A test that timed out is left interrupted, which would cut every wait below short.
        boolean interrupted = Thread.interrupted();
        if (simulation != null) {
            attempt(() -> simulation.runFor(Duration.ZERO));
        }
        backgroundTasks.forEach(background -> background.cancel(true));
        faultSwitches.forEach(faults -> faults.accept(""));
        if (simulation != null) {
            heal();
        }
        backgroundTasks.forEach(background -> attempt(background::finish));
        List<GuardReport> notTheTests = closeOwned();
        devices.forEach(this::attempt);
        if (simulation != null) {
            attempt(simulation);
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        reports().stream().filter(report -> !notTheTests.contains(report)).forEach(expectations::onReport);
        Stream<String> failures =
                closeFailures.stream().map(e -> e instanceof AssertionError ? e.getMessage() : "" + e);
        List<String> problems = Stream.concat(expectations.problems(), failures).toList();
        if (!problems.isEmpty()) {
            AssertionError failure = new AssertionError(String.join("\n", problems));
            closeFailures.forEach(failure::addSuppressed);
            throw failure;
        }
    }

    /** Runs one step of closing, whose failure must not keep the others from running. */
    private void attempt(AutoCloseable step) {
        try {
            step.close();
        } catch (Exception | AssertionError e) {
            closeFailures.add(e);
        }
    }

    /** Returns the guard reports that closing causes when the test ran on another thread, as under a preemptive timeout. */
    private List<GuardReport> closeOwned() {
        List<GuardReport> before = reports();
        owned.reversed().forEach(this::attempt);
        return reports().stream()
                .filter(report -> report.check() == GuardReport.Check.OWNERSHIP && !before.contains(report))
                .toList();
    }

    private List<GuardReport> reports() {
        // A test may have added hosts of its own.
        return (simulation == null ? devices : simulation.world.devices)
                .stream().flatMap(device -> device.guard().reports().stream()).toList();
    }
}
