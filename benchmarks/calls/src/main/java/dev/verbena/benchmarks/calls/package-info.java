/** The JMH benchmark of {@code benchmarks/calls/run}. */
@NullMarked
package dev.verbena.benchmarks.calls;

import org.jspecify.annotations.NullMarked;
