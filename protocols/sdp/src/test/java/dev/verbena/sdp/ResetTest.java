package dev.verbena.sdp;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.testkit.Pair;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Peers reset connections in mid-transfer. The guard fails the test if teardown blocks in a callback, or leaves anything behind. */
class ResetTest {
    private static final int CLIENTS = 10;
    private static final int ROUNDS = 100;

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void aThousandResetsLeaveTheWorkersFree(String provider) throws Exception {
        try (Network network = new Network(provider)) {
            Pair<Socket> bystander = network.socketPair();
            List<Call<Object>> calls = new ArrayList<>();
            for (int index = 0; index < CLIENTS; index++) {
                ServerSocketChannel listener = network.listenByChannel();
                calls.add(Call.start(() -> sendUntilReset(listener)));
                calls.add(Call.start(() -> readAndReset(network, listener.getLocalAddress())));
            }
            for (Call<Object> call : calls) {
                call.result();
                bystander.client().getOutputStream().write(7);
                assertThat(bystander.server().getInputStream().read()).isEqualTo(7);
            }
            until(() -> network.server.counters().get("connections_open") == 1);
            assertThat(network.server.counters()).containsEntry("resets", (long) CLIENTS * ROUNDS);
        }
    }

    /** Every other connection has its writer's buffer registered when the reset comes. */
    private static Object sendUntilReset(ServerSocketChannel listener) throws IOException {
        ByteBuffer data = ByteBuffer.allocateDirect(256 << 10);
        for (int round = 0; round < ROUNDS; round++) {
            int size = data.capacity() >> (4 * (round % 2));
            try (SocketChannel socket = listener.accept()) {
                assertThatThrownBy(() -> {
                            while (true) {
                                socket.write(data.clear().limit(size));
                            }
                        })
                        .isInstanceOf(SocketException.class);
            }
        }
        return listener;
    }

    private static Object readAndReset(Network network, SocketAddress server) throws IOException {
        ByteBuffer some = ByteBuffer.allocateDirect(40_000);
        for (int round = 0; round < ROUNDS; round++) {
            try (SocketChannel socket = network.clientChannels().openSocketChannel()) {
                socket.setOption(StandardSocketOptions.SO_LINGER, 0).connect(server);
                assertThat(socket.read(some.clear())).isPositive();
            }
        }
        return server;
    }
}
