package dev.verbena.roce.cm;

import static dev.verbena.roce.cm.TestMad.DREQ;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.AcceptorOptions;
import dev.verbena.QueuePair;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** How many ended connections the manager keeps. */
class DisconnectLimitsTest extends ScriptedPeerTestBase {
    @Test
    void theOldestOf4097UnansweredDisconnectsIsGivenUp() throws IOException {
        listen(AcceptorOptions.defaults());
        for (int id = 1; id <= 4097; id++) {
            try (QueuePair queuePair = queuePair()) {
                accept(queuePair, request(id));
            }
            hear(DREQ);
            // Their repeats would overflow the peer's socket if they all came at once.
            world.runFor(Duration.ofNanos(10_000));
        }

        List<TestMad> repeats = new ArrayList<>();
        for (int millis = 0; millis < 101; millis++) {
            repeats.addAll(heardWithin(1));
        }

        assertThat(repeats).extracting(repeat -> repeat.get(4, 4)).hasSize(4096).doesNotContain(1L);
        accept(queuePair(), request(5000));
    }
}
