/**
 * Queues, keys and progress for a software device. A provider adds the wire protocol.
 *
 * <p>All state of a device is guarded by the lock of its {@link dev.verbena.soft.SoftWorker}. The methods of the SPI take
 * that lock, or do without it where they must not block; every other method here expects it to be held.
 */
@NullMarked
package dev.verbena.soft;

import org.jspecify.annotations.NullMarked;
