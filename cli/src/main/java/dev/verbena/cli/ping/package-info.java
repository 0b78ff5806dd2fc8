/** {@code verbena ping}: the client and the server of rping's protocol. */
@NullMarked
package dev.verbena.cli.ping;

import org.jspecify.annotations.NullMarked;
