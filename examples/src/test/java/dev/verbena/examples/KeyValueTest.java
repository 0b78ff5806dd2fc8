package dev.verbena.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.Device;
import dev.verbena.Verbena;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(UnderTheGuard.class)
class KeyValueTest {
    @Test
    void oneClientReadsWhatAnotherHasPut() throws IOException {
        try (Server server = new Server(KeyValue::serve);
                Device device = Verbena.open();
                KeyValue writer = new KeyValue(device, server.address());
                KeyValue reader = new KeyValue(device, server.address())) {
            assertThat(reader.get("Aa")).isEmpty();
            // These two have one hash code.
            writer.put("Aa", "first");
            writer.put("BB", "grüße");
            writer.put("Aa", "");
            assertThat(List.of(reader.get("Aa"), reader.get("BB")))
                    .containsExactly(Optional.of(""), Optional.of("grüße"));
            assertThatIOException()
                    .isThrownBy(() -> writer.put("key", "x".repeat(248)))
                    .withMessageContaining("250 bytes");
        }
    }

    @Test
    void aReadNeverSeesHalfAnUpdate() throws Exception {
        try (Server server = new Server(KeyValue::serve);
                Device device = Verbena.open();
                KeyValue writer = new KeyValue(device, server.address());
                KeyValue reader = new KeyValue(device, server.address())) {
            writer.put("key", "0");
            FutureTask<String> updates = new FutureTask<>(() -> {
                for (int round = 0; round < 1000; round++) {
                    writer.put("key", String.valueOf(round % 10).repeat(200));
                }
                return "done";
            });
            Thread.startVirtualThread(updates);
            while (!updates.isDone()) {
                assertThat(reader.get("key").orElseThrow()).matches("(\\d)\\1*");
            }
            assertThat(updates.get()).isEqualTo("done");
        }
    }
}
