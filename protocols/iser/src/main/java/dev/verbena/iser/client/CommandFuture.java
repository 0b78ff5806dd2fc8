package dev.verbena.iser.client;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;

/**
 * The future that a caller gets for a command. Its holder can end it early, by cancelling it or with {@link #orTimeout}, and will
 * then think the memory free. So the command stops using the memory before the future is done.
 */
final class CommandFuture extends CompletableFuture<Void> {
    private final CommandDispatcher commands;
    private final ScsiCommand command;

    CommandFuture(CommandDispatcher commands, ScsiCommand command) {
        this.commands = commands;
        this.command = command;
        var _ = command.done.whenComplete((_, failure) -> onEnd(failure));
    }

    private void onEnd(@Nullable Throwable failure) {
        if (failure == null) {
            super.complete(null);
        } else if (!command.isAbandoned) {
            super.completeExceptionally(new CompletionException(failure));
        }
    }

    @Override
    public boolean cancel(boolean mayInterrupt) {
        abandon();
        return super.cancel(mayInterrupt);
    }

    @Override
    public boolean complete(@Nullable Void value) {
        abandon();
        return super.complete(null);
    }

    @Override
    public boolean completeExceptionally(Throwable failure) {
        abandon();
        return super.completeExceptionally(failure);
    }

    private void abandon() {
        if (!isDone()) {
            commands.abandon(command, true);
        }
    }
}
