/**
 * A simulated network with a virtual clock, on which the software devices run with no sockets and no real time. Start at
 * {@link dev.verbena.testkit.sim.SimulatedWorld}.
 */
@NullMarked
package dev.verbena.testkit.sim;

import org.jspecify.annotations.NullMarked;
