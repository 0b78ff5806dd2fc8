/** IP over RDMA (RFC 4391, RFC 4755). Start at {@link dev.verbena.ipoib.Ipoib}. */
@NullMarked
package dev.verbena.ipoib;

import org.jspecify.annotations.NullMarked;
