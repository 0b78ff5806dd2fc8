package dev.verbena;

import static java.util.Objects.requireNonNull;

import java.util.IdentityHashMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The events of an {@link EventQueue} in order, indexed by their source, so that removing those of one object needs no search
 * among the others. Not thread-safe. Nodes are reused, because events are added and taken on the polling path.
 */
final class EventList {
    /** The list is a ring through this node, which holds no event. */
    private final Node ends = new Node();

    private final IdentityHashMap<Object, Node> newestBySource = new IdentityHashMap<>(1);
    private @Nullable Node spare;
    private int size;

    /** Returns the object that an event concerns, or null if it concerns none. */
    static @Nullable Resource sourceOf(Event event) {
        return switch (event) {
            case Event.CompletionsReady e -> e.queue();
            case Event.Connected e -> e.queuePair();
            case Event.CommunicationEstablished e -> e.queuePair();
            case Event.ConnectFailed e -> e.queuePair();
            case Event.Disconnected e -> e.queuePair();
            case Event.CompletionQueueOverrun e -> e.queue();
            case Event.ReceivesLow e -> e.queue();
            default -> null;
        };
    }

    /** Each key has only a few events at a time. */
    private static Object keyOf(Event event) {
        if (event instanceof Event.PortChanged || event instanceof Event.DeviceFailed) {
            return Device.class;
        }
        Resource source = sourceOf(event);
        return source != null ? source : event;
    }

    int size() {
        return size;
    }

    @Nullable
    Event first() {
        return ends.next.event;
    }

    void add(Event event) {
        Node node = spare != null ? spare : new Node();
        spare = node.older;
        node.event = event;
        node.older = newestBySource.put(keyOf(event), node);
        node.previous = ends.previous;
        node.next = ends;
        ends.previous.next = node;
        ends.previous = node;
        size++;
    }

    void removeFirst() {
        unlink(ends.next);
    }

    /** Removes an equal event, if there is one. */
    void remove(Event event) {
        for (Node node = newestBySource.get(keyOf(event)); node != null; node = node.older) {
            if (event.equals(node.event)) {
                unlink(node);
                return;
            }
        }
    }

    void removeAllOf(Resource source) {
        for (Node node; (node = newestBySource.get(source)) != null; ) {
            unlink(node);
        }
    }

    void removeIf(Predicate<Event> unwanted) {
        for (Node node = ends.next, next; node.event != null; node = next) {
            next = node.next;
            if (unwanted.test(node.event)) {
                unlink(node);
            }
        }
    }

    private void unlink(Node node) {
        Object key = keyOf(requireNonNull(node.event));
        Node newer = requireNonNull(newestBySource.get(key));
        if (!newer.equals(node)) {
            while (!node.equals(newer.older)) {
                newer = requireNonNull(newer.older);
            }
            newer.older = node.older;
        } else if (node.older != null) {
            newestBySource.put(key, node.older);
        } else {
            newestBySource.remove(key);
        }
        node.previous.next = node.next;
        node.next.previous = node.previous;
        node.event = null;
        node.older = spare;
        spare = node;
        size--;
    }

    private static final class Node {
        @Nullable
        Event event;

        Node previous = this;
        Node next = this;

        /** The event before this one with the same key or, in a spare node, the next spare. */
        @Nullable
        Node older;
    }
}
