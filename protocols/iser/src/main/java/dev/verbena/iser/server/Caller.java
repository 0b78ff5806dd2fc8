package dev.verbena.iser.server;

import dev.verbena.Addresses;
import java.net.InetSocketAddress;

/** Where a connection comes from, and how. */
record Caller(InetSocketAddress address, InetSocketAddress local, boolean rdma) {
    String transport() {
        return rdma ? "rdma" : "tcp";
    }

    @Override
    public String toString() {
        return Addresses.format(address) + " (" + transport() + ")";
    }
}
