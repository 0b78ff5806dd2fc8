package dev.verbena.system.schedule;

import dev.verbena.Device;
import dev.verbena.testkit.sim.SimulatedWorld;
import java.net.InetAddress;
import java.util.SplittableRandom;

/**
 * The simulation and the devices on which a schedule's workload runs.
 *
 * @param mild whether the faults are too weak to end a connection
 */
record ScheduleContext(
        SimulatedWorld world,
        Device client,
        Device server,
        InetAddress serverAddress,
        boolean mild,
        SplittableRandom random,
        ScheduleCounters counters) {}
