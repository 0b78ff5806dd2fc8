package dev.verbena.testkit.sim;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.verbena.Device;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What is behind {@link dev.verbena.testkit.Simulation}, which describes the calls. Verbena's own tests use it directly, for
 * raw streams and odd shapes of network.
 */
public final class SimulatedWorld implements AutoCloseable {
    final Fabric fabric;
    final VirtualScheduler scheduler;
    final SplittableRandom faultSeeds;

    /** They close with the simulation. */
    public final List<Device> devices = new ArrayList<>();

    public SimulatedWorld(SimulationOptions options) {
        // A source each, so that one more draw in one part does not change what happens in the other.
        SplittableRandom random = new SplittableRandom(options.seed());
        fabric = new Fabric(options, random.split());
        scheduler = new VirtualScheduler(fabric, random.split());
        faultSeeds = random.split();
    }

    public SimulatedHost addHost(String address) {
        InetAddress parsed = InetAddress.ofLiteral(address);
        fabric.addHost(parsed);
        return new SimulatedHost(this, parsed);
    }

    public void partition(SimulatedHost one, SimulatedHost other) {
        fabric.links.cut(addressOf(one), addressOf(other));
    }

    public void heal(SimulatedHost one, SimulatedHost other) {
        fabric.links.heal(addressOf(one), addressOf(other));
    }

    public void reset(SimulatedHost one, SimulatedHost other) {
        fabric.links.between(addressOf(one), addressOf(other)).forEach(TcpEndpoint::reset);
        fabric.datagrams.reset(one.address(), other.address());
    }

    private InetAddress addressOf(SimulatedHost host) {
        if (!equals(host.world)) {
            throw new IllegalArgumentException("the host belongs to another simulation");
        }
        return host.address();
    }

    public String digest() {
        scheduler.throwIfFailed();
        return fabric.timeline.digest();
    }

    public Duration elapsed() {
        return Duration.ofNanos(fabric.timeline.elapsed);
    }

    public <T> Future<T> start(String name, Callable<T> task) {
        FutureTask<T> future = new SimulatedFuture<>(scheduler, task);
        scheduler.start(name, future);
        return future;
    }

    /** Does all that can be done without moving the clock. */
    public void settle() {
        runFor(Duration.ZERO);
    }

    public void runFor(Duration time) {
        scheduler.sleep(deadlineAfter(time));
    }

    public boolean runUntil(BooleanSupplier condition, Duration limit) {
        return scheduler.await(condition, deadlineAfter(limit));
    }

    private long deadlineAfter(Duration time) {
        return scheduler.nanoTime() + Math.clamp(NANOSECONDS.convert(time), 0, Long.MAX_VALUE / 2);
    }

    /** Throws the failure that the next wait would throw, which then no longer does. What followed from it is added as suppressed. */
    public void throwUntoldFailure(@Nullable Throwable consequence) {
        scheduler.throwUntoldFailure(consequence);
    }

    public boolean isIdle() {
        return scheduler.isIdle();
    }

    public int openSockets() {
        return fabric.openSockets();
    }

    @Override
    public void close() {
        scheduler.close(() -> devices.reversed().forEach(SimulatedWorld::closeAtTheEnd));
    }

    private static void closeAtTheEnd(Device device) {
        try {
            device.close();
        } catch (UncheckedIOException undelivered) {
            // A simulation may end in the middle of its faults, with messages under way.
        }
    }
}
