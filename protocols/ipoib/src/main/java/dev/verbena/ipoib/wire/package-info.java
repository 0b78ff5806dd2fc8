/** Addresses, frames and packets. Nothing here does I/O or reads a clock. */
@NullMarked
package dev.verbena.ipoib.wire;

import org.jspecify.annotations.NullMarked;
