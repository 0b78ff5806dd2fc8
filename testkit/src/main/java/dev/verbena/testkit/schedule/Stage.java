package dev.verbena.testkit.schedule;

import dev.verbena.Device;
import dev.verbena.testkit.sim.SimulatedWorld;
import java.net.InetAddress;
import java.util.SplittableRandom;

/**
 * What the work of a schedule runs on.
 *
 * @param mild whether the faults are too weak to end a connection
 */
record Stage(
        SimulatedWorld world,
        Device client,
        Device server,
        InetAddress serverAddress,
        boolean mild,
        SplittableRandom random,
        Tally tally) {}
