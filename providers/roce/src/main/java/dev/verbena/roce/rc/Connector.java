package dev.verbena.roce.rc;

import dev.verbena.ConnectParameters;
import dev.verbena.RdmaException;
import java.net.InetSocketAddress;

/** How an RC queue pair asks the CM to connect it. */
public interface Connector {
    /** Sends the REQ. Called under the worker's lock. */
    void connect(RcQueuePair queuePair, InetSocketAddress peer, ConnectParameters parameters) throws RdmaException;
}
