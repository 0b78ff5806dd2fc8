/** The Unreliable Datagram (UD) service, and multicast. All state is guarded by the worker's lock. */
@NullMarked
package dev.verbena.roce.ud;

import org.jspecify.annotations.NullMarked;
