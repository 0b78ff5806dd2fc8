package dev.verbena.testkit.sim;

import dev.verbena.Device;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;

/**
 * A world of hosts, streams and threads, in which only one thing happens at a time.
 *
 * {@snippet :
 * try (Simulation world = new Simulation(SimulationOptions.seeded(7))) {
 *     Device server = world.addHost("192.0.2.1").open(provider, options);
 *     Device client = world.addHost("192.0.2.2").open(provider, options);
 *     Listener listener = server.listen(new InetSocketAddress(7471));
 *     Future<Connection> accepted = world.start("server", listener::accept);
 *     Connection connection = client.connect(new InetSocketAddress("192.0.2.1", 7471));
 * }
 * }
 *
 * <p>The world moves only while a thread waits, in a blocking call of a device or in one of the {@code run} methods here.
 * Work takes no time: the clock stands still until nothing is left to do, and then jumps to the next deadline. A wait that
 * nothing can end throws {@link IllegalStateException}.
 *
 * <p>Use it from one thread, and from those that {@link #start} makes. None may block in any other way, such as on a lock
 * that a waiting thread holds, or poll in a loop without waiting.
 */
public final class Simulation implements AutoCloseable {
    final Fabric fabric;
    final VirtualScheduler scheduler;

    private final List<Device> devices = new ArrayList<>();

    public Simulation(SimulationOptions options) {
        // A source each, so that one more draw in one part does not change what happens in the other.
        SplittableRandom random = new SplittableRandom(options.seed());
        fabric = new Fabric(options, random.split());
        scheduler = new VirtualScheduler(fabric, random.split());
    }

    /**
     * Adds a machine. It has a route to every address of its family, and those of no host stay silent.
     *
     * @param address an IPv4 or IPv6 literal
     */
    public Host addHost(String address) {
        InetAddress parsed = InetAddress.ofLiteral(address);
        fabric.addHost(parsed);
        return new Host(this, parsed);
    }

    /** Returns how far the clock has moved. */
    public Duration elapsed() {
        return scheduler.elapsed();
    }

    /** Runs a task that may block, on a thread of the simulation. Await it with {@code runUntil(future::isDone, ...)}. */
    public <T> Future<T> start(String name, Callable<T> task) {
        FutureTask<T> future = new FutureTask<>(task);
        scheduler.start(name, future);
        return future;
    }

    /** Does all that can be done without moving the clock. */
    public void settle() {
        runFor(Duration.ZERO);
    }

    public void runFor(Duration time) {
        runUntil(() -> false, time);
    }

    /**
     * Runs until a condition holds, which is asked after each step.
     *
     * @return false if the time ran out first
     */
    public boolean runUntil(BooleanSupplier condition, Duration limit) {
        return scheduler.await(condition, scheduler.nanoTime() + limit.toNanos());
    }

    /** Returns how many streams and listeners the devices hold open, which is where a leak shows. */
    public int openSockets() {
        return fabric.openSockets();
    }

    void closeLater(Device device) {
        devices.add(device);
    }

    /** Closes the devices, then interrupts the threads that are left and lets them end. */
    @Override
    public void close() {
        try {
            devices.reversed().forEach(Device::close);
        } finally {
            scheduler.endThreads();
        }
    }
}
