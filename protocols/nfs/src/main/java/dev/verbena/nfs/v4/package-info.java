/** The operations of NFSv4.1 (RFC 8881), on the wire. */
@NullMarked
package dev.verbena.nfs.v4;

import org.jspecify.annotations.NullMarked;
