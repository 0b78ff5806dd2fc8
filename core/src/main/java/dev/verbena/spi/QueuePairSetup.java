package dev.verbena.spi;

import dev.verbena.QueuePairState;
import dev.verbena.QueuePairType;
import org.jspecify.annotations.Nullable;

/**
 * All that a provider needs to create a queue pair, which starts in {@link QueuePairState#INIT}.
 *
 * @param receives null exactly when there are {@code sharedReceives}
 * @param lengthErrors see {@link dev.verbena.QueuePairOptions#withLengthErrors}
 */
public record QueuePairSetup(
        QueuePairType type,
        WorkQueue sends,
        int inlineSize,
        boolean lengthErrors,
        @Nullable WorkQueue receives,
        @Nullable SharedReceiveQueueDriver sharedReceives,
        CompletionQueueDriver sendCompletions,
        CompletionQueueDriver receiveCompletions,
        QueuePairDriver.Events events) {}
