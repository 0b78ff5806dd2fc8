package dev.verbena.examples;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.Verbena;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(UnderTheGuard.class)
class EchoTest {
    @Test
    void eachClientGetsItsOwnTextBack() throws IOException {
        try (Server server = new Server((_, listener) -> Echo.serve(listener));
                Device device = Verbena.open()) {
            for (String text : new String[] {"hello", "", "grüße", "0123456789abcdef".repeat(40_000)}) {
                assertThat(Echo.ask(device, server.address(), text)).isEqualTo(text);
            }
        }
    }
}
