package dev.verbena.iser.client;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The callers' commands from their start to their end, the session's own that are unsent, and which to send next. Not thread-safe.
 *
 * <p>A target runs the commands that it has in any order. So a command is held back until every earlier write to any of its blocks has
 * ended. That goes for all commands, since a caller can stop waiting for a future without the client's learning of it. Only the oldest
 * {@link #WINDOW} commands are compared, which bounds the cost of each.
 */
final class CommandQueue {
    static final int WINDOW = 64;

    /** The callers' commands, in the order of their start. Each is ready, sent or deferred. */
    private final List<ScsiCommand> started = new ArrayList<>();

    private final ArrayDeque<ScsiCommand> internal = new ArrayDeque<>();

    /** Commands to retry at the next tick. */
    private final List<ScsiCommand> deferred = new ArrayList<>();

    /** Counts the callers' commands. */
    int size() {
        return started.size();
    }

    boolean hasInternal() {
        return !internal.isEmpty() || !deferred.isEmpty();
    }

    void addInternal(ScsiCommand command) {
        command.isInternal = true;
        internal.add(command);
    }

    /** Adds an internal command whose outcome does not matter, unless many wait already. Returns true. */
    boolean addUnawaited(long lun, ByteBuffer descriptor) {
        if (internal.size() < WINDOW) {
            addInternal(ScsiCommand.withoutData(ScsiCommand.Kind.REPORT, lun, descriptor));
            internal.getLast().isAbandoned = true;
        }
        return true;
    }

    void dropInternal() {
        internal.clear();
    }

    void add(ScsiCommand command) {
        command.isReady = true;
        started.add(command);
    }

    /** Takes the next command that may be sent. It keeps its place until it is {@linkplain #remove removed}. */
    @Nullable
    ScsiCommand poll(boolean onlyInternal) {
        if (onlyInternal || !internal.isEmpty()) {
            return internal.poll();
        }
        for (int index = 0; index < Math.min(started.size(), WINDOW); index++) {
            ScsiCommand command = started.get(index);
            if (command.isReady && !isHeldBack(command, index)) {
                command.isReady = false;
                return command;
            }
        }
        return null;
    }

    private boolean isHeldBack(ScsiCommand command, int index) {
        for (int earlier = 0; earlier < index; earlier++) {
            if (command.follows(started.get(earlier))) {
                return true;
            }
        }
        return false;
    }

    /** Has a command that was polled sent again, ahead of those that were started after it. Returns true. */
    boolean retry(ScsiCommand command) {
        command.isReady = true;
        return !command.isInternal || internal.offerFirst(command);
    }

    /** Keeps a command that was polled until {@link #retryDeferred}. Returns true. */
    boolean defer(ScsiCommand command) {
        return deferred.add(command);
    }

    void retryDeferred() {
        deferred.reversed().forEach(this::retry);
        deferred.clear();
    }

    /** Removes the callers' commands for which there is a failure, and returns what fails them. The target has none of them. */
    Runnable withdrawAll(Function<ScsiCommand, @Nullable IOException> failureOf) {
        Map<ScsiCommand, IOException> failed = new LinkedHashMap<>();
        started.forEach(command -> failed.computeIfAbsent(command, failureOf));
        failed.keySet().forEach(this::remove);
        return () -> failed.forEach((command, cause) -> command.done.completeExceptionally(cause));
    }

    /** Removes a command that the target does not have. Returns false if it has ended already. */
    boolean remove(ScsiCommand command) {
        deferred.remove(command);
        return started.remove(command);
    }
}
