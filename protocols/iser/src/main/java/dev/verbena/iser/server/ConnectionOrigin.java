package dev.verbena.iser.server;

import dev.verbena.Addresses;
import dev.verbena.common.Admission;
import java.net.InetSocketAddress;

/** A connection's addresses, its transport, and the grounds on which it was admitted. */
record ConnectionOrigin(InetSocketAddress address, InetSocketAddress local, boolean rdma, Admission admission) {
    String transport() {
        return rdma ? "rdma" : "tcp";
    }

    @Override
    public String toString() {
        return Addresses.format(address) + " (" + transport() + ")";
    }
}
