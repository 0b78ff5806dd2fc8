/** NFS version 3 and MOUNT (RFC 1813). */
@NullMarked
package dev.verbena.nfs.v3;

import org.jspecify.annotations.NullMarked;
