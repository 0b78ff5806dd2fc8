/** {@code verbena nfs} and its subcommands. */
@NullMarked
package dev.verbena.cli.nfs;

import org.jspecify.annotations.NullMarked;
