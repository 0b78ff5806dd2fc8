/** {@code verbena report}: runs the provider suite and {@code perf} in child JVMs, and prints a redacted report. */
@NullMarked
package dev.verbena.cli.report;

import org.jspecify.annotations.NullMarked;
