package dev.verbena.common;

import dev.verbena.QueuePair;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;

/** Ending the protocols' queue pairs. */
public final class QueuePairs {
    private QueuePairs() {}

    /**
     * Ends a connection that is given up in mid-transfer. After an orderly end, the device would go on delivering to a peer that may be
     * stopped, and would wait for that when it closes.
     */
    public static void abort(QueuePair queuePair) {
        try {
            queuePair.modify(QueuePairState.ERROR);
        } catch (RdmaException | IllegalStateException failedOrClosed) {
            // Closing it ends the connection all the same.
        }
    }
}
