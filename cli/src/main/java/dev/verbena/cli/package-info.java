/** The {@code verbena} command: {@code devices}, {@code ping} and {@code perf}. It uses only the public API. */
@NullMarked
package dev.verbena.cli;

import org.jspecify.annotations.NullMarked;
