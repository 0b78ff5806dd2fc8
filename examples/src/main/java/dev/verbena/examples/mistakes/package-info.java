/**
 * Mistakes that have crashed kernel RDMA stacks, each beside its correction. {@code examples/run mistakes.NAME} makes
 * the mistake under the guard, and {@code examples/run mistakes.NAME corrected} runs its twin.
 */
@NullMarked
package dev.verbena.examples.mistakes;

import org.jspecify.annotations.NullMarked;
