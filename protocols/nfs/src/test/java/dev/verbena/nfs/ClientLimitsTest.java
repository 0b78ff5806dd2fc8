package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.channels.Channels;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** How much memory a client takes. */
class ClientLimitsTest extends Served {
    private long mebibytes() {
        return testbed.client().counters().get("regions.registered_bytes") >> 20;
    }

    @Test
    void transfersShare48BuffersAndWaitForThem() throws Exception {
        try (RandomAccessFile sparse = new RandomAccessFile(file("f", "").toFile(), "rw")) {
            sparse.setLength(20 * MIB);
        }
        Node file = client.find("f");
        long atFirst = mebibytes();
        CompletableFuture<Boolean> mayGoOn = new CompletableFuture<>();

        List<Future<Long>> downloads = Stream.generate(() -> testbed.start(
                        "download",
                        () -> client.download(
                                file, Channels.newChannel(OutputStream.nullOutputStream()), _ -> mayGoOn.join())))
                .limit(8)
                .toList();
        try {
            testbed.until(() -> mebibytes() - atFirst >= 47);
        } finally {
            mayGoOn.complete(true);
        }

        assertThat(downloads).extracting(Future::get).containsOnly(20L * MIB);
        assertThat(mebibytes() - atFirst).as("besides the first").isEqualTo(47);
    }
}
