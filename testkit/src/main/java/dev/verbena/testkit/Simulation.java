package dev.verbena.testkit;

import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;

/**
 * Hosts, a network and threads on a virtual clock, where only one thing happens at a time. The same seed and the same calls
 * give the same run.
 *
 * {@snippet :
 * try (Simulation simulation = new Simulation(7)) {
 *     Device server = simulation.addHost("192.0.2.1").open("iwarp");
 *     Device client = simulation.addHost("192.0.2.2").open("iwarp");
 *     Listener listener = server.listen(new InetSocketAddress(7471));
 *     Future<Connection> accepted = simulation.start("server", listener::accept);
 *     Connection connection = client.connect(new InetSocketAddress("192.0.2.1", 7471));
 * }
 * }
 *
 * <p>It moves only while a thread waits: in a blocking call of a device, for a task's result, or in one of the {@code run}
 * methods here. Work takes no time: the clock stands still until nothing is left to do, and then jumps to the next
 * deadline. A wait that nothing can end throws {@link IllegalStateException}.
 *
 * <p>Use it from one thread, and from those that {@link #start} makes. None may poll in a loop without waiting. One that blocks in
 * any other way, such as in {@code CompletableFuture.get} or on a lock that a waiting thread holds, fails the simulation after half
 * a second: the driving thread's present or next wait, or {@link #close}, throws an {@link IllegalStateException} that names it.
 */
public final class Simulation implements AutoCloseable {
    final SimulatedWorld world;

    /** Faults, keys and the order of threads all come from the seed. */
    public Simulation(long seed) {
        world = new SimulatedWorld(SimulationOptions.seeded(seed));
    }

    /**
     * Adds a machine. It has a route to every address of its family, and those of no host stay silent.
     *
     * @param address an IPv4 or IPv6 literal
     */
    public Host addHost(String address) {
        return new Host(world.addHost(address));
    }

    /** Runs a task that may block, on a thread of the simulation. A timeout on its result is on the virtual clock. */
    public <T> Future<T> start(String name, Callable<T> task) {
        return world.start(name, task);
    }

    /** Returns how far the clock has moved. */
    public Duration elapsed() {
        return world.elapsed();
    }

    /** Lets time pass. Zero does all that can be done without moving the clock. */
    public void runFor(Duration time) {
        world.runFor(time);
    }

    /**
     * Runs until a condition holds, which is asked after each step and must not block.
     *
     * @return false if the time ran out first
     */
    public boolean runUntil(BooleanSupplier condition, Duration limit) {
        return world.runUntil(condition, limit);
    }

    /**
     * Stops all traffic between two hosts, in both directions, until {@link #heal}. After 90 seconds their connections
     * time out, as TCP's keep-alive has it.
     */
    public void partition(Host one, Host other) {
        world.partition(one.simulated, other.simulated);
    }

    /** Ends a partition, if there is one. What was sent meanwhile arrives. */
    public void heal(Host one, Host other) {
        world.heal(one.simulated, other.simulated);
    }

    /** Resets every connection between two hosts, at both ends. */
    public void reset(Host one, Host other) {
        world.reset(one.simulated, other.simulated);
    }

    /**
     * Returns a digest of every byte sent, every change of a connection and every switch of threads so far, with their
     * times. It tells whether two runs of one release went the same way.
     */
    public String digest() {
        return world.digest();
    }

    /** Returns how many streams and listeners the devices hold open. */
    public int openSockets() {
        return world.openSockets();
    }

    /** Does all that is due, and returns whether nothing more will happen by itself: no timer runs, and no wait ends. */
    public boolean isIdle() {
        return world.isIdle();
    }

    /**
     * Closes the devices, then interrupts the threads that are left and lets them end.
     *
     * @throws IllegalStateException if a thread blocked outside the simulator, and no call has thrown that yet
     */
    @Override
    public void close() {
        world.close();
    }
}
