package dev.verbena.cli;

import dev.verbena.RemoteRegion;
import java.io.IOException;

/** The server's half of one {@code perf} test. It has posted its receives by the time that it is built. */
interface Responder extends Link.Handler {
    /** Returns the memory that the client needs to know of. */
    default RemoteRegion memory() {
        return PerfHandshake.NO_MEMORY;
    }

    /** Runs after each poll. Does not allocate. */
    void respond();

    /** Runs once the client has left, and throws if the test had failed. */
    default void finish() throws IOException {}
}
