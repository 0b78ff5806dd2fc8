package dev.verbena.common;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class DiskThreadPoolTest {
    @Test
    void goesOnWithTheThreadsThatTheSystemGives() {
        AtomicInteger asked = new AtomicInteger();
        ThreadFactory onlyOne = task -> {
            if (asked.incrementAndGet() > 1) {
                throw new OutOfMemoryError("unable to create native thread");
            }
            return Thread.ofPlatform().daemon().unstarted(task);
        };
        CompletableFuture<Boolean> allQueued = new CompletableFuture<>();
        try (DiskThreadPool pool = new DiskThreadPool(onlyOne, 8)) {
            CompletableFuture<Void> all =
                    CompletableFuture.allOf(Stream.generate(() -> CompletableFuture.runAsync(allQueued::join, pool))
                            .limit(4)
                            .toArray(CompletableFuture<?>[]::new));
            allQueued.complete(true);

            assertThat(all).succeedsWithin(Duration.ofSeconds(50));
            assertThat(asked).hasValueGreaterThan(1);
        }
    }
}
