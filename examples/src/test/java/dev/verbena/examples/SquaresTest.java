package dev.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsClientOptions;
import dev.verbena.nfs.NfsServer;
import dev.verbena.nfs.NfsServerOptions;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.Channels;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class SquaresTest {
    @Test
    void aClientListsAndReadsThem() throws IOException {
        try (Device device = Verbena.open(DeviceOptions.of("iwarp"));
                NfsServer server = NfsServer.start(
                        device,
                        new Squares(),
                        NfsServerOptions.defaults()
                                .withLocalAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)));
                NfsClient client = NfsClient.mount(
                        device,
                        server.rdmaAddress(),
                        "/",
                        NfsClientOptions.defaults()
                                .withMountPort(server.mountAddress().getPort()))) {
            List<String> names = new ArrayList<>();
            client.list(client.root(), (name, _) -> names.add(name.toString()));
            ByteArrayOutputStream square = new ByteArrayOutputStream();
            client.download(client.find("12"), Channels.newChannel(square), _ -> {});

            assertThat(names).hasSize(1000).doesNotHaveDuplicates().endsWith("1000");
            assertThat(square.toString(UTF_8)).isEqualTo("144\n");
            assertThatIOException().isThrownBy(() -> client.find("1001")).withMessageContaining("no such file");
        }
    }
}
