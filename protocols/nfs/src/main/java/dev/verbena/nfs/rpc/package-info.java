/** ONC RPC (RFC 5531), apart from any transport. */
@NullMarked
package dev.verbena.nfs.rpc;

import org.jspecify.annotations.NullMarked;
