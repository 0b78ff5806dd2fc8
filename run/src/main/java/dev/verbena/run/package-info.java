/**
 * The verbs of libibverbs, on Verbena's public API. A class {@code IbvX} stands behind each {@code struct ibv_x} that the program holds.
 *
 * <p>Any thread may make any call, as in verbs. Creating, changing and destroying take the lock of {@link dev.verbena.run.Verbs}. Posting and polling take
 * only that of their queue, which may be taken after it.
 */
@NullMarked
package dev.verbena.run;

import org.jspecify.annotations.NullMarked;
