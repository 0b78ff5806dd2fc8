package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.Device;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** How the server and the client, whose RDMA connections run on a device's workers, end. */
class WorkersTest extends Served {
    @Test
    void aClosedServerHasFreedTheConnectionsOfEveryWorker() throws IOException {
        for (int count = 0; count < 8; count++) {
            assertThat(mount(clientOptions()).root().attributes().isDirectory()).isTrue();
        }
        client.close();

        stop();

        Map<String, Long> counters = testbed.server().counters();
        assertThat(counters.get("regions.released_bytes"))
                .isPositive()
                .isEqualTo(counters.get("regions.registered_bytes"));
    }

    @Test
    void aServerFailsWhenItsDeviceCloses() throws IOException {
        Device device = own(Verbena.open("iwarp"));
        NfsServer orphan = own(NfsServer.start(
                device,
                own(Volume.ofDirectory(export)),
                serverOptions().withLocalAddress(new InetSocketAddress(testbed.serverAddress(), 0))));

        device.close();

        assertThatIOException().isThrownBy(() -> orphan.await(Duration.ZERO)).withMessageContaining("is closed");
    }

    @Test
    void aCallFailsWhenItsDeviceCloses() throws IOException {
        Device device = own(Verbena.open("iwarp"));
        NfsClient orphan = own(NfsClient.mount(
                device,
                server.rdmaAddress(),
                "/",
                clientOptions().withMountPort(server.mountAddress().getPort())));

        device.close();

        assertThatIOException().isThrownBy(orphan.root()::attributes).withMessageContaining("is closed");
    }
}
