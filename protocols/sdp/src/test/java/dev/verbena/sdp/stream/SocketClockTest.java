package dev.verbena.sdp.stream;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class SocketClockTest {
    @Test
    @WithVerbena(provider = "iwarp")
    void aStopOfTheProcessCountsAndWakesTheWaitersOnce(Testbed testbed) throws IOException {
        AtomicLong stopped = new AtomicLong();
        AtomicInteger wakeUps = new AtomicInteger();
        SocketClock clock = new SocketClock(testbed.client().worker(0), stopped::get, wakeUps::getAndIncrement);
        long before = clock.nanoTime();
        testbed.simulation().runFor(Duration.ofSeconds(2));
        assertThat(wakeUps).hasValue(0);

        stopped.set(5_000_000_000L);

        assertThat(clock.nanoTime() - before).isEqualTo(7_000_000_000L);
        testbed.simulation().runFor(Duration.ofSeconds(2));
        assertThat(wakeUps).hasValue(1);
    }
}
