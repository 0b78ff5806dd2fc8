package dev.verbena.iser.client;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The callers' commands from their start to their end, and which of them may be sent. Not thread-safe.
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
    private int writes;
    private int heldBack;

    int size() {
        return window.size() + behindWindow.size();
    }

    List<ScsiCommand> all() {
        return Stream.concat(window.stream(), behindWindow.stream()).toList();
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
    ScsiCommand poll() {
        return ready.poll();
    }

    /** Makes a command that was polled the next to be sent. */
    void retry(ScsiCommand command) {
        ready.addFirst(command);
    }

    /** Removes a command that the target does not have. Returns false if it has ended already. */
    boolean withdraw(ScsiCommand command) {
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
