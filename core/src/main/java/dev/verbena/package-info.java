/**
 * RDMA for Java, in two layers. Start from {@link dev.verbena.Verbena}.
 *
 * <p>{@link dev.verbena.Connection} is thread-safe and blocking. Beneath it, {@link dev.verbena.SendQueue}, {@link
 * dev.verbena.ReceiveQueue} and {@link dev.verbena.CompletionQueue} have one owner at a time, and neither block nor
 * allocate.
 *
 * <p>Misuse throws an unchecked exception at the call. What the network or a peer does arrives as a {@link
 * dev.verbena.Status}, an {@link dev.verbena.Event} or an {@link dev.verbena.RdmaException}.
 */
@NullMarked
package dev.verbena;

import org.jspecify.annotations.NullMarked;
