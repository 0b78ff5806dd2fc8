package dev.verbena.benchmarks;

import dev.verbena.Device;
import dev.verbena.Verbena;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsClientOptions;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;

/** Times the listing of a directory with attributes, once the client is warm. Arguments: {@code PORT MOUNT_PORT PATH}. */
final class ListingProbe {
    private static final int WARM_UP_ENTRIES = 100_000;

    private ListingProbe() {}

    static void main(String[] args) throws IOException {
        NfsClientOptions options = NfsClientOptions.defaults().withMountPort(Integer.parseInt(args[1]));
        try (Device device = Verbena.open();
                NfsClient client = NfsClient.mount(device, Loopback.at(Integer.parseInt(args[0])), args[2], options)) {
            LongAdder entries = new LongAdder();
            while (entries.sum() < WARM_UP_ENTRIES) {
                client.list(client.root(), (_, _) -> entries.increment());
            }
            long began = System.nanoTime();
            client.list(client.root(), (_, _) -> {});
            Figures.print(Map.of("ms", (System.nanoTime() - began) / 1e6));
        }
    }
}
