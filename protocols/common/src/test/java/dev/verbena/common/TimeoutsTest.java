package dev.verbena.common;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class TimeoutsTest {
    private final List<Long> waits = new ArrayList<>();
    private long now;

    /** The JDK's wait runs out during a stop, for which the clock moves by one second. */
    @Test
    void aWaitThatRanOutDuringAStopGoesOnForTheRest() throws InterruptedException {
        Timeouts.TimedWait wait = (time, unit) -> {
            waits.add(unit.toSeconds(time));
            now += waits.size() == 1 ? TimeUnit.SECONDS.toNanos(1) : unit.toNanos(time);
            return false;
        };
        assertThat(Timeouts.await(Duration.ofSeconds(10), wait, () -> now)).isFalse();
        assertThat(waits).containsExactly(10L, 9L);
    }

    @Test
    void anInterruptIsKeptForLater() {
        Thread.currentThread().interrupt();
        assertThat(Timeouts.awaitUninterruptibly(
                        Duration.ofMinutes(1), Timeouts.forEndOf(CompletableFuture.failedFuture(new IOException()))))
                .isTrue();
        assertThat(Thread.interrupted()).isTrue();
    }

    @Test
    void anActionRunsAfterItsLimitAndCannotBeCancelledThen() {
        CompletableFuture<Boolean> ran = new CompletableFuture<>();
        CompletableFuture<Boolean> inTime = Timeouts.schedule(Duration.ZERO, () -> ran.complete(true));
        ran.join();
        assertThat(inTime.complete(true)).isFalse();
    }
}
