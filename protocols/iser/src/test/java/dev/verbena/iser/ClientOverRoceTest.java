package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import org.junit.jupiter.api.Test;

@WithVerbena(simulated = false, provider = "roce")
class ClientOverRoceTest extends ClientTest {
    @Test
    void tcpIsServedOnTheSamePortNumber() throws IOException {
        assertThat(logIn(options().overTcp()).luns()).containsExactly(0, 1);
    }
}
