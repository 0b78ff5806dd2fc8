/** Faults drawn from a seed, which disturb a real network and a simulated one alike. */
@NullMarked
package dev.verbena.soft.fault;

import org.jspecify.annotations.NullMarked;
