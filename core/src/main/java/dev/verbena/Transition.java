package dev.verbena;

import static dev.verbena.Attribute.ACK_TIMEOUT;
import static dev.verbena.Attribute.INBOUND_READS;
import static dev.verbena.Attribute.NOT_READY_DELAY;
import static dev.verbena.Attribute.NOT_READY_RETRIES;
import static dev.verbena.Attribute.OUTBOUND_READS;
import static dev.verbena.Attribute.PATH_MTU;
import static dev.verbena.Attribute.PEER_ADDRESS;
import static dev.verbena.Attribute.PEER_QUEUE_PAIR;
import static dev.verbena.Attribute.QUEUE_KEY;
import static dev.verbena.Attribute.RECEIVE_PSN;
import static dev.verbena.Attribute.REMOTE_ACCESS;
import static dev.verbena.Attribute.RETRIES;
import static dev.verbena.Attribute.SEND_PSN;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A legal step of the queue pair state machine, with the attributes that it needs and those that it allows. */
record Transition(List<Attribute<?>> required, List<Attribute<?>> optional) {
    private static final Transition BARE = new Transition(List.of(), List.of());

    /** Throws unless the step is legal and has the right attributes. The message names each one that is wrong. */
    static void check(QueuePairType type, QueuePairState from, QueuePairState to, Attributes attributes) {
        Transition transition = find(type, from, to);
        if (transition == null) {
            List<QueuePairState> legal = Arrays.stream(QueuePairState.values())
                    .filter(state -> find(type, from, state) != null)
                    .toList();
            throw new IllegalStateException(
                    "a queue pair cannot go from " + from + " to " + to + "; from there it can go to " + legal);
        }
        List<Attribute<?>> missing = new ArrayList<>(transition.required);
        missing.removeAll(attributes.names());
        List<Attribute<?>> surplus = new ArrayList<>(attributes.names());
        surplus.removeAll(transition.required);
        surplus.removeAll(transition.optional);
        if (!missing.isEmpty() || !surplus.isEmpty()) {
            throw new IllegalArgumentException("wrong attributes to go from " + from + " to " + to
                    + (missing.isEmpty() ? "" : "; missing: " + missing)
                    + (surplus.isEmpty() ? "" : "; surplus: " + surplus));
        }
    }

    private static @Nullable Transition find(QueuePairType type, QueuePairState from, QueuePairState to) {
        List<Attribute<?>> rights = type == QueuePairType.DATAGRAM ? List.of() : List.of(REMOTE_ACCESS);
        List<Attribute<?>> anyTime = switch (type) {
            case RELIABLE -> List.of(NOT_READY_DELAY, REMOTE_ACCESS);
            case UNRELIABLE -> rights;
            case DATAGRAM -> List.of(QUEUE_KEY);
        };
        return switch (to) {
            case ERROR -> BARE;
            // Outstanding work is never dropped unreported, so the way to RESET leads through ERROR.
            case RESET -> from == QueuePairState.READY_TO_RECEIVE || from == QueuePairState.READY_TO_SEND ? null : BARE;
            case INIT ->
                from == QueuePairState.RESET || from == QueuePairState.INIT
                        ? new Transition(List.of(), type == QueuePairType.DATAGRAM ? anyTime : rights)
                        : null;
            case READY_TO_RECEIVE -> from == QueuePairState.INIT ? new Transition(neededToReceive(type), rights) : null;
            case READY_TO_SEND ->
                switch (from) {
                    case READY_TO_RECEIVE -> new Transition(neededToSend(type), anyTime);
                    case READY_TO_SEND -> new Transition(List.of(), anyTime);
                    default -> null;
                };
        };
    }

    private static List<Attribute<?>> neededToReceive(QueuePairType type) {
        return switch (type) {
            case RELIABLE ->
                List.of(PEER_ADDRESS, PEER_QUEUE_PAIR, PATH_MTU, RECEIVE_PSN, INBOUND_READS, NOT_READY_DELAY);
            case UNRELIABLE -> List.of(PEER_ADDRESS, PEER_QUEUE_PAIR, PATH_MTU, RECEIVE_PSN);
            case DATAGRAM -> List.of(QUEUE_KEY);
        };
    }

    private static List<Attribute<?>> neededToSend(QueuePairType type) {
        return type == QueuePairType.RELIABLE
                ? List.of(SEND_PSN, ACK_TIMEOUT, RETRIES, NOT_READY_RETRIES, OUTBOUND_READS)
                : List.of(SEND_PSN);
    }
}
