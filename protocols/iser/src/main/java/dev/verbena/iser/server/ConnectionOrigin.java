package dev.verbena.iser.server;

import dev.verbena.common.Admission;
import dev.verbena.common.Log;
import java.net.InetSocketAddress;

/** A connection's addresses, its transport, and the grounds on which it was admitted. */
record ConnectionOrigin(InetSocketAddress address, InetSocketAddress local, boolean rdma, Admission admission) {
    String transport() {
        return rdma ? "rdma" : "tcp";
    }

    Log.Peer peer() {
        return new Log.Peer(address, transport());
    }

    @Override
    public String toString() {
        return peer().toString();
    }
}
