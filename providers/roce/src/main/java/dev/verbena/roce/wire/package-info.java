/** The packet formats of the InfiniBand transport: the BTH and its extension headers, the GRH, and the ICRC. */
@NullMarked
package dev.verbena.roce.wire;

import org.jspecify.annotations.NullMarked;
