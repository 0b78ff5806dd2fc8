package dev.verbena.nfs.rpc;

import dev.verbena.common.Patience;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;

/**
 * One connection of an RPC client, over TCP or RDMA. The {@link RpcClient}'s thread creates, runs and closes it. Other threads call
 * only {@link #wakeUp}.
 */
public interface RpcClientTransport extends AutoCloseable {
    /** How often a transport checks that its server still answers. */
    Duration TICK = Duration.ofMillis(100);

    /** Returns how long one attempt to connect may take. */
    static Duration connectTimeout(Patience patience) {
        return Collections.min(List.of(patience.failAfter(), Duration.ofSeconds(10)));
    }

    /** Sends calls and completes them, until the connection breaks or the thread is interrupted. */
    void run() throws IOException;

    /** Says that there is a new call. Any thread. */
    void wakeUp();

    /** Afterwards nothing touches the buffers of its calls. */
    @Override
    void close();

    /** Makes connections. */
    interface Connector {
        RpcClientTransport dial(PendingRequests requests) throws IOException;
    }
}
