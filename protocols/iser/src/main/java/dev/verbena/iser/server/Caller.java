package dev.verbena.iser.server;

import dev.verbena.Addresses;
import dev.verbena.common.Admission;
import java.net.InetSocketAddress;

/** Where a connection comes from, how, and from whom. */
record Caller(InetSocketAddress address, InetSocketAddress local, boolean rdma, Admission admission) {
    String transport() {
        return rdma ? "rdma" : "tcp";
    }

    @Override
    public String toString() {
        return Addresses.format(address) + " (" + transport() + ")";
    }
}
