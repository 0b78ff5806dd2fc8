/** RPC over TCP, with record marking (RFC 5531, 11). */
@NullMarked
package dev.verbena.nfs.tcp;

import org.jspecify.annotations.NullMarked;
