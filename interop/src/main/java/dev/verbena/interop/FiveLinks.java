package dev.verbena.interop;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.ipoib.Ipoib;
import dev.verbena.ipoib.IpoibMode;
import dev.verbena.ipoib.IpoibOptions;
import dev.verbena.ipoib.TunInterface;
import java.io.IOException;
import java.net.InetSocketAddress;

/** Five interfaces on one loop, for interop/ipoib-soak. The link N has 10.0.N.H, where H ends the host's address. */
final class FiveLinks {
    private FiveLinks() {}

    static void serve(Device usual, InetSocketAddress local) throws IOException {
        try (Device device =
                        Verbena.open(DeviceOptions.of(usual.info().provider()).withLocalAddress(local.getAddress()));
                Ipoib ipoib = Ipoib.on(device)) {
            for (int network = 0; network < 5; network++) {
                ipoib.open(
                        IpoibOptions.defaults()
                                .withNetwork(network)
                                .withMode(network % 2 == 0 ? IpoibMode.CONNECTED : IpoibMode.DATAGRAM)
                                .addingAddress("10.0.%d.%d/24"
                                        .formatted(network, local.getAddress().getAddress()[3])),
                        TunInterface.create("ib%d"));
            }
            IO.println("listening");
            ipoib.run();
        }
    }
}
