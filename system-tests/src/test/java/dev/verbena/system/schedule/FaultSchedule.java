package dev.verbena.system.schedule;

import static dev.verbena.system.schedule.ScheduleCounters.require;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import dev.verbena.spi.Provider;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;

/**
 * One run of random work between two hosts under random faults, all from one seed. It fails unless every posted request
 * completes exactly once, every message arrives once, intact and in order or its connection fails, nothing leaks, and the
 * guard has nothing to report.
 */
public final class FaultSchedule {
    /** On the virtual clock. Every timeout and partition is far shorter, so work that takes this long hangs. */
    static final Duration PATIENCE = Duration.ofHours(10);

    private FaultSchedule() {}

    public static Outcome run(Provider provider, Configurations configurations, long seed) {
        // Not the seed itself, from which the simulation draws.
        SplittableRandom random = new SplittableRandom(~seed);
        FaultProfile faultProfile = new FaultProfile(random.split(), configurations.faults());
        SimulationOptions shape = shape(seed, random);
        ScheduleCounters counters = new ScheduleCounters();
        try (SimulatedWorld world = new SimulatedWorld(shape)) {
            boolean ipv6 = random.nextInt(4) == 0;
            SimulatedHost near = world.addHost(ipv6 ? "2001:db8::1" : "192.0.2.1");
            SimulatedHost far = world.addHost(ipv6 ? "2001:db8::2" : "192.0.2.2");
            DeviceOptions options =
                    configurations.draw(random, faultProfile.corrupts).withGuard(GuardOptions.defaults());
            Device client = near.open(provider, options);
            Device server = far.open(provider, options);
            faultProfile.begin(world, near, far);
            ScheduleContext context = new ScheduleContext(
                    world, client, server, far.address(), faultProfile.mild, random.split(), counters);
            if (random.nextInt(3) == 0) {
                new ConnectionWorkload(context).run();
            } else {
                new VerbsWorkload(context).run();
            }
            requireNoLeak(world, faultProfile, configurations.lingering());
            for (Device device : List.of(client, server)) {
                device.close();
                require(device.guard().reports().isEmpty(), "%s", device.guard().reports());
            }
            return new Outcome(world.digest(), counters.counts);
        } catch (Exception | AssertionError e) {
            throw new AssertionError(e.getMessage() + "\nunder " + faultProfile + "; " + shape, e);
        }
    }

    private static SimulationOptions shape(long seed, RandomGenerator random) {
        SimulationOptions options = SimulationOptions.seeded(seed)
                .withBufferSize(1 << random.nextInt(9, 19))
                .withGathering(random.nextBoolean());
        return random.nextBoolean() ? options : options.withTransferLimit(1, 1 << random.nextInt(8, 17));
    }

    /** The work has closed all that it made, and the devices are still open. */
    private static void requireNoLeak(SimulatedWorld world, FaultProfile faultProfile, Duration lingering) {
        world.runUntil(() -> world.openSockets() == 0, PATIENCE);
        require(world.openSockets() == 0, "%d streams leaked", world.openSockets());
        // At once, because a forgotten timer would be gone without a trace after it had fired.
        faultProfile.end();
        world.runFor(lingering);
        require(world.isIdle(), "a timer still runs, though everything is closed");
    }

    /** Draws the options for both devices. */
    @FunctionalInterface
    public interface Configurations {
        /** If {@code corrupts}, bits will be flipped on the way, and the devices must be set to notice. */
        DeviceOptions draw(RandomGenerator random, boolean corrupts);

        /** Returns how long a device that has no streams may go on telling peers that their connections have ended. */
        default Duration lingering() {
            return Duration.ZERO;
        }

        /** Returns the faults for both hosts, under which all work must succeed, or the empty string to draw them. */
        default String faults() {
            return "";
        }
    }

    /** How a schedule went: its {@linkplain SimulatedWorld#digest digest}, and how often each kind of thing happened. */
    public record Outcome(String digest, Map<String, Long> counts) {}
}
