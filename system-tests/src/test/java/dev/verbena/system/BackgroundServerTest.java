package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** {@code Device.serve}, and the client that waits for it to come up. */
@WithVerbena
class BackgroundServerTest {
    private static final ConnectionOptions PATIENT =
            ConnectionOptions.defaults().withConnectRetry(Duration.ofSeconds(30));

    private InetSocketAddress address;

    @BeforeEach
    void chooseTheAddress(Testbed testbed) {
        address = new InetSocketAddress(testbed.serverAddress(), 7471);
    }

    @Test
    void closeReturnsOnceTheHandlersHaveEnded(Testbed testbed) throws Exception {
        AtomicBoolean ended = new AtomicBoolean();
        Listener server = testbed.server().serve(address, peer -> {
            try {
                peer.send(new byte[1]);
                peer.receive();
            } finally {
                ended.set(true);
            }
        });
        try (Connection client = testbed.client().connect(address)) {
            assertThat(client.receive()).hasSize(1);

            server.close();

            assertThat(ended).isTrue();
            assertThrows(RdmaException.class, client::receive);
        }
    }

    @Test
    void aHandlerCanCloseItsOwnServer(Testbed testbed) throws Exception {
        AtomicReference<Listener> server = new AtomicReference<>();
        server.set(testbed.server().serve(address, peer -> {
            peer.receive();
            server.get().close();
        }));
        Connection client = testbed.client().connect(address);
        client.send(new byte[1]);

        server.get().join();

        assertThat(testbed.simulation().elapsed()).isLessThan(Duration.ofMinutes(1));
        client.abort();
    }

    @Test
    void connectTriesAgainUntilTheServerIsThere(Testbed testbed) throws Exception {
        Future<Connection> connecting =
                testbed.start("client", () -> testbed.client().connect(address, PATIENT));
        testbed.simulation().runFor(Duration.ofSeconds(20));

        try (Listener _ = testbed.server().serve(address, peer -> peer.send(new byte[3]));
                Connection client = connecting.get()) {
            assertThat(client.receive()).hasSize(3);
            assertThat(testbed.simulation().elapsed()).isLessThan(Duration.ofSeconds(22));
        }
    }

    @Test
    void connectGivesUpAtItsLimit(Testbed testbed) {
        RdmaException failure =
                assertThrows(RdmaException.class, () -> testbed.client().connect(address, PATIENT));

        assertThat(failure.reason()).isEqualTo(Reason.REFUSED);
        assertThat(testbed.simulation().elapsed()).isBetween(Duration.ofSeconds(30), Duration.ofSeconds(31));
    }

    @Test
    void aRejectionIsNotTriedAgain(Testbed testbed) throws RdmaException {
        try (Listener _ = testbed.server().serve(address, PATIENT.withFilter(_ -> false), _ -> {})) {
            RdmaException failure =
                    assertThrows(RdmaException.class, () -> testbed.client().connect(address, PATIENT));

            assertThat(failure.reason()).isEqualTo(Reason.REJECTED);
            assertThat(testbed.simulation().elapsed()).isLessThan(Duration.ofSeconds(1));
        }
    }
}
