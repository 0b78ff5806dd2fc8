/** The {@code verbena} command's entry point and its small subcommands. The command uses only the public API. */
@NullMarked
package dev.verbena.cli;

import org.jspecify.annotations.NullMarked;
