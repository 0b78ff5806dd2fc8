package dev.verbena.benchmarks;

import dev.verbena.Device;
import dev.verbena.Region;
import dev.verbena.Verbena;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.IserClientOptions;
import dev.verbena.iser.RemoteDisk;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.IntStream;

/** Keeps 32 random reads in flight, and times them once the client is warm. Arguments: {@code PORT NAME BYTES SECONDS}. */
final class IserProbe {
    static final int DEPTH = 32;
    private static final Duration WARM_UP = Duration.ofSeconds(5);

    private final RemoteDisk disk;
    private final Region memory;
    private final int bytes;
    private final LongAdder done = new LongAdder();

    private IserProbe(IserClient client, int bytes) throws IOException {
        this.bytes = bytes;
        disk = client.disk(0);
        memory = client.allocate((long) DEPTH * bytes);
    }

    static void main(String[] args) throws IOException, InterruptedException {
        try (Device device = Verbena.open();
                IserClient client = IserClient.logIn(
                        device, Loopback.at(Integer.parseInt(args[0])), args[1], IserClientOptions.defaults())) {
            IserProbe probe = new IserProbe(client, Integer.parseInt(args[2]));
            IntStream.range(0, DEPTH).forEach(probe::read);
            Thread.sleep(WARM_UP);
            long before = probe.done.sum();
            long began = System.nanoTime();
            Thread.sleep(Duration.ofSeconds(Integer.parseInt(args[3])));
            Figures.print(Map.of("reads_per_s", (probe.done.sum() - before) / ((System.nanoTime() - began) / 1e9)));
        }
    }

    private void read(int slot) {
        long offset = ThreadLocalRandom.current().nextLong(disk.size() / bytes) * bytes;
        var _ = disk.startRead(offset, memory, (long) slot * bytes, bytes).thenRun(() -> {
            done.increment();
            read(slot);
        });
    }
}
