/** The driver, baselines and probes of {@code benchmarks/run}. */
@NullMarked
package dev.verbena.benchmarks;

import org.jspecify.annotations.NullMarked;
