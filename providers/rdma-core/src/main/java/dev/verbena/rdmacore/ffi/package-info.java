/** The binding of libibverbs, librdmacm and the C library: downcalls, structure layouts, constants and error codes. It uses no other package of this module. */
@NullMarked
package dev.verbena.rdmacore.ffi;

import org.jspecify.annotations.NullMarked;
