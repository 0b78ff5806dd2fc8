/** Lists the clients of running servers. */
@NullMarked
package dev.verbena.cli.status;

import org.jspecify.annotations.NullMarked;
