package dev.verbena.system.schedule;

import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.StringJoiner;

/** The faults of one schedule. Mild ones only delay, so under them all work has to succeed. */
final class FaultProfile {
    /** Most workloads finish within this time. */
    private static final long PARTITION_START_MICROS = 500_000;

    final boolean mild;
    final boolean corrupts;

    private final SplittableRandom random;
    private final String fixed;
    private final List<String> log = new ArrayList<>();
    private List<SimulatedHost> hosts = List.of();
    private boolean over;

    /** Uses the {@code fixed} faults, which count as mild, or draws random ones if that string is empty. */
    FaultProfile(SplittableRandom random, String fixed) {
        this.fixed = fixed;
        this.random = random;
        mild = random.nextInt(3) == 0 || !fixed.isEmpty();
        corrupts = !mild && random.nextInt(4) == 0;
    }

    /** Sets the hosts' faults, and starts the thread that injects those faults which need a call on the simulation. */
    @SuppressWarnings("FutureReturnValueIgnored") // It only waits, and calls what cannot fail.
    void begin(SimulatedWorld world, SimulatedHost one, SimulatedHost other) {
        hosts = List.of(one, other);
        for (SimulatedHost host : hosts) {
            log.add(fixed.isEmpty() ? specification() : fixed);
            host.setFaults(log.getLast());
        }
        Duration start = Duration.ofNanos(1000 * spread(PARTITION_START_MICROS));
        Duration length = Duration.ofMillis(partitionMillis());
        boolean resets = !mild && random.nextInt(10) == 0;
        if (resets || random.nextInt(4) == 0) {
            log.add(resets ? "a reset at " + start : "a partition at " + start + " for " + length);
            world.start("weather", () -> {
                world.runUntil(() -> over, start);
                if (resets) {
                    world.reset(one, other);
                } else {
                    world.partition(one, other);
                    world.runUntil(() -> over, length);
                    world.heal(one, other);
                }
                return length;
            });
        }
    }

    void end() {
        over = true;
        hosts.forEach(host -> host.setFaults(""));
    }

    private String specification() {
        StringJoiner parts = new StringJoiner(",");
        if (random.nextBoolean()) {
            long least = spread(mild ? 2_000 : 300_000);
            parts.add("delay=" + least + "us.." + (least + spread(least + 1)) + "us");
        }
        chance(parts, "loss", mild ? 10 : 80);
        chance(parts, "duplicate", 50);
        chance(parts, "reorder", 50);
        if (random.nextInt(4) == 0) {
            parts.add("partition=" + spread(PARTITION_START_MICROS) + "us+" + partitionMillis() + "ms");
        }
        if (corrupts) {
            chance(parts, "corrupt", 5);
        }
        if (!mild && random.nextInt(3) == 0) {
            chance(parts, "reset", 5);
        }
        if (!mild && random.nextInt(5) == 0) {
            parts.add("fail=" + spread(300));
        }
        return parts.toString();
    }

    private long partitionMillis() {
        return mild ? spread(1_000) : random.nextBoolean() ? spread(5_000) : random.nextLong(5_000, 150_000);
    }

    private void chance(StringJoiner parts, String name, int mostPercent) {
        if (random.nextBoolean()) {
            parts.add(name + '=' + (double) spread(10L * mostPercent) / 10 + '%');
        }
    }

    /** Draws from 1 to {@code most}, with each order of magnitude as likely as another. */
    private long spread(long most) {
        return (long) StrictMath.pow((double) most, random.nextDouble());
    }

    @Override
    public String toString() {
        return (mild ? "mild" : "harsh") + " faults " + log;
    }
}
