package dev.verbena.nfs.rpc;

import dev.verbena.common.Patience;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;

/** One connection of a client. One thread makes, runs and closes it. */
public interface Line extends AutoCloseable {
    /** Returns how long one attempt to connect may take. */
    static Duration connectTimeout(Patience patience) {
        return Collections.min(List.of(patience.failAfter(), Duration.ofSeconds(10)));
    }

    /** Sends calls and completes them, until the connection breaks or the thread is interrupted. */
    void run(Requests requests) throws IOException;

    /** Says that there is a new call. Any thread. */
    void wakeUp();

    /** Afterwards nothing touches the buffers of its calls. */
    @Override
    void close();

    /** Makes connections. */
    interface Dialler {
        Line dial() throws IOException;
    }
}
