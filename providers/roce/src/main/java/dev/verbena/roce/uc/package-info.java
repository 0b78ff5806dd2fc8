/**
 * The Unreliable Connection (UC) service: RC's Sends and Writes, without ACKs or retransmission. All state is guarded by the worker's lock.
 */
@NullMarked
package dev.verbena.roce.uc;

import org.jspecify.annotations.NullMarked;
