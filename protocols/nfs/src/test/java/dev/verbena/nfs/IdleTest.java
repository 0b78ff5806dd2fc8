package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.Verbena;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.testkit.internal.HiddenFeature;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** A connection on which nothing happens. */
class IdleTest extends Served {
    /** A RoCE device needs an address of its own. */
    private static final InetAddress ADAPTER_ADDRESS = InetAddress.ofLiteral("127.0.0.3");

    @Test
    void itIsProbedOnADeviceWithoutKeepAlivesAndStaysOnBothTransports() throws IOException {
        String provider = testbed.server().info().provider();
        Device adapter = own(Verbena.open(
                HiddenFeature.hide(Feature.KEEP_ALIVE, provider),
                DeviceOptions.of(provider).withLocalAddress(ADAPTER_ADDRESS)));
        server = own(replaceServer(adapter));
        raw = connect();
        root = mount(clientOptions()).root();
        long writes = adapter.counters().get("write.messages");
        raw.nfs(Procedure.GETATTR, root.handle()).expect(0);
        AtomicLong ahead = new AtomicLong();
        // A probe shows that the last reply has completed. Until then, a later time would make the client a stalled
        // one.
        until(() -> {
            server.dropSilentPeers(Verbena.nanoTime() + Duration.ofSeconds(31).toNanos());
            return adapter.counters().get("write.messages") > writes && counter("buffers_open") == 0;
        });
        until(() -> {
            server.dropSilentPeers(
                    Verbena.nanoTime() + ahead.addAndGet(Duration.ofMinutes(10).toNanos()));
            return adapter.counters().get("write.messages") >= writes + 3;
        });
        assertThat(root.attributes().isDirectory()).isTrue();
        raw.nfs(Procedure.GETATTR, root.handle()).expect(0);
        assertThat(server.counters())
                .containsEntry("connections_accepted.rdma", 1L)
                .containsEntry("connections_dropped", 0L);
    }

    private NfsServer replaceServer(Device device) throws IOException {
        server.close();
        return NfsServer.start(
                device,
                own(Volume.ofDirectory(export)),
                serverOptions().withLocalAddress(new InetSocketAddress(ADAPTER_ADDRESS, 0)));
    }
}
