package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.internal.Checks;

/**
 * Where a datagram goes.
 *
 * @param queuePair the receiver's number, or {@link #MULTICAST}
 * @param queueKey the Q_Key that the receiver expects
 */
public record Destination(AddressHandle path, int queuePair, int queueKey) {
    /** The queue pair number of every multicast group. */
    public static final int MULTICAST = 0xFFFFFF;

    public Destination {
        requireNonNull(path);
        Checks.between("queuePair", queuePair, 0, MULTICAST);
    }
}
