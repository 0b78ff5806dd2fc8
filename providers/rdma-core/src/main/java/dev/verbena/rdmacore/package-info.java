/**
 * The {@code native} provider: the SPI's objects and the connection manager, on top of the packages {@code adapter} and
 * {@code ffi}.
 *
 * <p>Native objects are plain addresses. Each has a {@code NativeHandle}, which destroys it after everything that
 * depends on it. A device has one lock for the control path, and one thread that handles its events. Posting takes only
 * the work queue's monitor, and polling only the completion queue's. The lock order is device, completion queue, work
 * queue.
 */
@NullMarked
package dev.verbena.rdmacore;

import org.jspecify.annotations.NullMarked;
