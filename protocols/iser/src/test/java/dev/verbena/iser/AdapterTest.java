package dev.verbena.iser;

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
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** The target on a device that, like an iWARP adapter, opens the sink of a Read to every peer of its protection domain. */
class AdapterTest extends Served {
    @Test
    void eachInitiatorHasADomainOfItsOwnAndItsDataGoesThereAndBack() throws IOException {
        AtomicInteger domains = new AtomicInteger();
        Device device = own(Verbena.open(
                HiddenFeature.hide(
                        Feature.PROTECTED_READ_SINKS,
                        "iwarp",
                        call -> domains.addAndGet(call.equals("createDomain") ? 1 : 0)),
                DeviceOptions.of("iwarp").withGuard(GuardOptions.defaults())));
        MemoryDisk served = new MemoryDisk(MIB);
        IserServer onAdapter = own(IserServer.start(
                device,
                NAME + "2",
                List.of(served),
                IserServerOptions.defaults()
                        .withLocalAddress(new InetSocketAddress(testbed.serverAddress(), 0))
                        .withStateDirectory(state)));

        for (int size : List.of(65_536, MIB)) {
            int before = domains.get();
            RemoteDisk remote = own(IserClient.logIn(
                            testbed.client(), onAdapter.localAddress(), NAME + "2", IserClientOptions.defaults()))
                    .disk(0);
            assertThat(domains).hasValue(before + 1);

            byte[] data = random(size);
            remote.write(0, MemorySegment.ofArray(data));
            byte[] back = new byte[size];
            remote.read(0, MemorySegment.ofArray(back));
            remote.flush();

            assertThat(served.at(0, size)).isEqualTo(data).isEqualTo(back);
        }
        onAdapter.close();
        device.close();
        assertThat(device.guard().reports()).isEmpty();
    }
}
