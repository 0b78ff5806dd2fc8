/** The log of the servers. */
@NullMarked
package dev.verbena.cli.log;

import org.jspecify.annotations.NullMarked;
