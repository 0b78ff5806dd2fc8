package dev.verbena.soft.capture;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PcapWriterTest {
    private static final int FILE_HEADER = 24;
    private static final int RECORD = 16 + 40 + 10_000;

    private final Logger logger = Logger.getLogger("dev.verbena");
    private final List<String> log = new CopyOnWriteArrayList<>();
    private Path path;

    @BeforeEach
    void listenToTheLog(@TempDir Path directory) {
        path = directory.resolve("test.pcap");
        logger.setFilter(entry -> !log.add(entry.getMessage()));
    }

    @AfterEach
    void restoreTheLog() {
        logger.setFilter(null);
    }

    @Test
    void itStopsAtTheLimitAndSaysSoOnce() throws IOException {
        writeAndClose(new RandomAccessFile(path.toFile(), "rw"), 200);
        assertThat(path).hasSize(FILE_HEADER + ((1L << 20) / RECORD) * RECORD);
        assertThat(log).singleElement().asString().contains("test.pcap", "1 MiB", "pcap.limitMiB");
    }

    @Test
    void aFullDiskLeavesWholePacketsAndIsLoggedOnce() throws IOException {
        int room = 400_000;
        RandomAccessFile small = new RandomAccessFile(path.toFile(), "rw") {
            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                int fits = (int) Math.min(length, room - length());
                super.write(bytes, offset, fits);
                if (fits < length) {
                    throw new IOException("No space left on device");
                }
            }
        };
        writeAndClose(small, 100);
        assertThat(Files.size(path)).isGreaterThan(RECORD);
        assertThat((Files.size(path) - FILE_HEADER) % RECORD).isZero();
        assertThat(log).singleElement().asString().contains("test.pcap", "No space left on device");
    }

    @Test
    void anInterruptedThreadWritesLikeAnyOther() throws IOException {
        Thread.currentThread().interrupt();
        try {
            writeAndClose(new RandomAccessFile(path.toFile(), "rw"), 50);
        } finally {
            assertThat(Thread.interrupted()).isTrue();
        }
        assertThat(path).hasSize(FILE_HEADER + 50L * RECORD);
        assertThat(log).isEmpty();
    }

    private static void writeAndClose(RandomAccessFile file, int packets) throws IOException {
        PcapWriter writer = new PcapWriter(file, "test.pcap", 1, Scheduler.SYSTEM);
        for (int i = 0; i < packets; i++) {
            writer.write(new byte[40], new byte[10_000], 0, 10_000);
        }
        writer.close();
    }
}
