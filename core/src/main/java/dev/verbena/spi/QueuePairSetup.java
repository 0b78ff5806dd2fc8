package dev.verbena.spi;

import dev.verbena.QueuePairState;
import dev.verbena.QueuePairType;
import org.jspecify.annotations.Nullable;

/**
 * All that a provider needs to create a queue pair, which starts in {@link QueuePairState#INIT}.
 *
 * @param receives null exactly when there are {@code sharedReceives}
 */
public record QueuePairSetup(
        QueuePairType type,
        WorkQueue sends,
        int inlineSize,
        @Nullable WorkQueue receives,
        @Nullable SharedReceiveQueueDriver sharedReceives,
        CompletionQueueDriver sendCompletions,
        CompletionQueueDriver receiveCompletions,
        QueuePairDriver.Events events) {}
