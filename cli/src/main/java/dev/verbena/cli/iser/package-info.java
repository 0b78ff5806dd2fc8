/** {@code verbena iser} and its subcommands. */
@NullMarked
package dev.verbena.cli.iser;

import org.jspecify.annotations.NullMarked;
