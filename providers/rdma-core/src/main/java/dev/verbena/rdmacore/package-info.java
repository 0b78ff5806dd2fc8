/**
 * The binding of libibverbs and librdmacm.
 *
 * <p>Native objects are plain addresses. Each has a {@code Handle}, which destroys it after all that needs it. A device has one
 * lock for all that is slow, and one thread that takes its events. Posting takes only its queue's monitor, and polling only its
 * completion queue's. The order is device, completion queue, work queue.
 */
@NullMarked
package dev.verbena.rdmacore;

import org.jspecify.annotations.NullMarked;
