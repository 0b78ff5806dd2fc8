package dev.verbena.iser.client;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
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

    /** In the order of their start. Each is held back, ready, sent or deferred. */
    private final List<ScsiCommand> window = new ArrayList<>(WINDOW);

    private final ArrayDeque<ScsiCommand> behindWindow = new ArrayDeque<>();
    private final ArrayDeque<ScsiCommand> ready = new ArrayDeque<>();
    private final ArrayDeque<ScsiCommand> internal = new ArrayDeque<>();

    /** Commands to retry at the next tick. */
    private final List<ScsiCommand> deferred = new ArrayList<>();

    private int writes;
    private int heldBack;

    /** Counts the callers' commands. */
    int size() {
        return window.size() + behindWindow.size();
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
        if (window.size() == WINDOW) {
            behindWindow.add(command);
            return;
        }
        for (int index = 0; writes > 0 && index < window.size(); index++) {
            command.predecessors += command.follows(window.get(index)) ? 1 : 0;
        }
        window.add(command);
        writes += command.writes() ? 1 : 0;
        if (command.predecessors == 0) {
            ready.add(command);
        } else {
            heldBack++;
        }
    }

    /** Takes the next command that may be sent. It keeps its place until it is {@linkplain #end ended}. */
    @Nullable
    ScsiCommand poll(boolean onlyInternal) {
        return onlyInternal || !internal.isEmpty() ? internal.poll() : ready.poll();
    }

    /** Makes a command that was polled the next to be sent. Returns true. */
    boolean retry(ScsiCommand command) {
        return (command.isInternal ? internal : ready).offerFirst(command);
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
        Stream.concat(window.stream(), behindWindow.stream())
                .forEach(command -> failed.computeIfAbsent(command, failureOf));
        failed.keySet().forEach(this::withdraw);
        return () -> failed.forEach((command, cause) -> command.done.completeExceptionally(cause));
    }

    /** Removes a command that the target does not have. Returns false if it has ended already. */
    boolean withdraw(ScsiCommand command) {
        deferred.remove(command);
        if (!window.contains(command)) {
            return behindWindow.remove(command);
        }
        ready.remove(command);
        heldBack -= command.predecessors > 0 ? 1 : 0;
        end(command);
        return true;
    }

    /** Removes a command that was polled, and frees those that waited for it. */
    void end(ScsiCommand command) {
        int index = window.indexOf(command);
        window.remove(index);
        if (command.writes()) {
            writes--;
            for (; heldBack > 0 && index < window.size(); index++) {
                ScsiCommand later = window.get(index);
                if (later.follows(command) && --later.predecessors == 0) {
                    heldBack--;
                    ready.add(later);
                }
            }
        }
        if (!behindWindow.isEmpty()) {
            add(behindWindow.removeFirst());
        }
    }
}
