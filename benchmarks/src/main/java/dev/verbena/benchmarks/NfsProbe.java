package dev.verbena.benchmarks;

import dev.verbena.Device;
import dev.verbena.Verbena;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsClientOptions;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Map;

/**
 * Times the download of a file, or the listing of a directory with attributes, once the client is warm. Arguments: {@code PORT
 * MOUNT_PORT PATH}.
 */
final class NfsProbe {
    private static final Duration WARM_UP = Duration.ofSeconds(5);

    private NfsProbe() {}

    static void main(String[] args) throws IOException {
        NfsClientOptions options = NfsClientOptions.defaults().withMountPort(Integer.parseInt(args[1]));
        try (Device device = Verbena.open();
                NfsClient client = NfsClient.mount(device, Loopback.at(Integer.parseInt(args[0])), args[2], options);
                FileChannel nowhere = FileChannel.open(Path.of("/dev/null"), StandardOpenOption.WRITE)) {
            FileAttributes file = client.root().attributes();
            long warmAt = System.nanoTime() + WARM_UP.toNanos();
            long began;
            do {
                began = System.nanoTime();
                if (file.isDirectory()) {
                    client.list(client.root(), (_, _) -> {});
                } else {
                    client.download(client.root(), nowhere, _ -> {});
                }
            } while (began - warmAt < 0);
            double seconds = (System.nanoTime() - began) / 1e9;
            Figures.print(Map.of("ms", seconds * 1e3, "mib_per_s", file.size() / seconds / (1 << 20)));
        }
    }
}
