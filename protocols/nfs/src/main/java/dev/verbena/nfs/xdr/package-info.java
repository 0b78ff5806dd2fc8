/** XDR (RFC 4506). */
@NullMarked
package dev.verbena.nfs.xdr;

import org.jspecify.annotations.NullMarked;
