package dev.verbena.cli.perf;

import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.net.ProtocolException;

/** The client's half of one {@code perf} test. It has posted its receives by the time that it is built. */
interface LoadGenerator {
    /** Returns the memory that the server needs to know of. */
    default RemoteRegion memory() {
        return PerfHandshake.NO_MEMORY;
    }

    default void onConnected(PerfHandshake answer) throws ProtocolException {}

    /**
     * Moves at least one message, and more until a time. Does not allocate.
     *
     * @return how many; all of them have arrived
     */
    long runUntil(long endNanos) throws IOException;
}
