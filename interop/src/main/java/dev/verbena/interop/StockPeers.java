package dev.verbena.interop;

import dev.verbena.Connection;
import dev.verbena.Device;
import java.io.IOException;
import java.net.InetSocketAddress;

/**
 * Both ends of rdma_client with rdma_server, and of ucmatose. Those programs count a failed completion as a message, so
 * the counts and lengths that are checked here are the real evidence.
 */
final class StockPeers {
    private static final int RDMA_CLIENT_SIZE = 16;
    private static final int UCMATOSE_COUNT = 10;
    private static final int UCMATOSE_SIZE = 100;

    private StockPeers() {}

    static void rdmaClient(Device device, InetSocketAddress server) throws IOException {
        try (Connection peer = Raw.connect(device, server)) {
            Raw.send(peer, 1, RDMA_CLIENT_SIZE);
            Raw.expect(peer, 1, RDMA_CLIENT_SIZE);
            Raw.expectDisconnect(peer);
        }
    }

    static void rdmaServer(Device device, InetSocketAddress local) throws IOException {
        try (Connection peer = Raw.acceptOne(device, local)) {
            Raw.expect(peer, 1, RDMA_CLIENT_SIZE);
            Raw.send(peer, 1, RDMA_CLIENT_SIZE);
            Raw.expectDisconnect(peer);
        }
    }

    static void ucmatoseClient(Device device, InetSocketAddress server) throws IOException {
        try (Connection peer = Raw.connect(device, server)) {
            Raw.expect(peer, UCMATOSE_COUNT, UCMATOSE_SIZE);
            Raw.send(peer, UCMATOSE_COUNT, UCMATOSE_SIZE);
            Raw.expectDisconnect(peer);
        }
    }

    /** The server speaks first, which MPA allows only in peer-to-peer mode, and it is the one that disconnects. */
    static void ucmatoseServer(Device device, InetSocketAddress local) throws IOException {
        try (Connection peer = Raw.acceptOne(device, local)) {
            Raw.send(peer, UCMATOSE_COUNT, UCMATOSE_SIZE);
            Raw.expect(peer, UCMATOSE_COUNT, UCMATOSE_SIZE);
        }
    }
}
