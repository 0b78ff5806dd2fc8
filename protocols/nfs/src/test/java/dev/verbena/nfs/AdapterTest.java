package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.GuardOptions;
import dev.verbena.Verbena;
import dev.verbena.testkit.internal.HiddenFeature;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The server on a device that, like an iWARP adapter, opens the sink of a Read to every peer of its protection domain. */
class AdapterTest extends Served {
    private final AtomicInteger domains = new AtomicInteger();
    private Device device;
    private NfsServer onAdapter;

    @BeforeEach
    void serveOnAdapter() throws IOException {
        device = own(Verbena.open(
                HiddenFeature.hide(
                        Feature.PROTECTED_READ_SINKS,
                        "iwarp",
                        call -> domains.addAndGet(call.equals("createDomain") ? 1 : 0)),
                DeviceOptions.of("iwarp").withGuard(GuardOptions.defaults())));
        onAdapter = own(NfsServer.start(
                device,
                own(Volume.ofDirectory(export)),
                serverOptions().withLocalAddress(new InetSocketAddress(testbed.serverAddress(), 0))));
    }

    /** The second registrations of 40 clients do not all fit the device's cache. */
    @ParameterizedTest
    @ValueSource(ints = {2, 40})
    void eachClientHasADomainOfItsOwnAndItsDataGoesThereAndBack(int clients) throws IOException {
        Path file = file("data", "");
        for (int count = 0; count < clients; count++) {
            int before = domains.get();
            Node node = mountOnAdapter().find("data");
            assertThat(domains).hasValue(before + 1);

            byte[] data = random(100_000 + count);
            node.write(0, MemorySegment.ofArray(data));
            byte[] back = new byte[data.length];
            node.read(0, MemorySegment.ofArray(back));

            assertThat(Files.readAllBytes(file)).isEqualTo(data).isEqualTo(back);
        }
        assertCloseFreesAll();
    }

    @Test
    void closingUnderAReadFreesItsBuffer() throws IOException {
        RawRdma peer = own(new RawRdma(testbed.client(), onAdapter.rdmaAddress(), RawRdma.LIKE_LINUX));
        RawRdma.Segment call = peer.segment(8192);
        long before = device.counters().get("regions.registered_bytes");
        // The server's Read stays in flight for this long.
        testbed.setFaults("delay=1s");

        // A long call: RDMA_NOMSG with one Read chunk at position 0.
        peer.send(1, 1, 1, 1, 1, 0, call.whole(), 0, 0, 0);
        until(() -> device.counters().get("regions.registered_bytes") > before);

        assertCloseFreesAll();
        peer.connection.abort();
    }

    private NfsClient mountOnAdapter() throws IOException {
        return own(NfsClient.mount(
                testbed.client(),
                onAdapter.rdmaAddress(),
                "/",
                clientOptions().withMountPort(onAdapter.mountAddress().getPort())));
    }

    private void assertCloseFreesAll() {
        onAdapter.close();
        Map<String, Long> counters = device.counters();
        assertThat(counters.get("regions.released_bytes")).isEqualTo(counters.get("regions.registered_bytes"));
        device.close();
        assertThat(device.guard().reports()).isEmpty();
    }
}
