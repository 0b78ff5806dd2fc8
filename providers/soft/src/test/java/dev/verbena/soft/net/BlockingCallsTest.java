package dev.verbena.soft.net;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class BlockingCallsTest {
    private static final Duration PATIENCE = Duration.ofMinutes(1);

    private final CompletableFuture<Boolean> done = new CompletableFuture<>();

    @Test
    void aCallThatGetsNoThreadRunsOnceWithTheNext() {
        AtomicBoolean atLimit = new AtomicBoolean(true);
        BlockingCalls calls = new BlockingCalls(
                task -> {
                    if (atLimit.get()) {
                        throw new OutOfMemoryError("unable to create native thread");
                    }
                    return new Thread(task);
                },
                1);
        List<String> ran = new CopyOnWriteArrayList<>();

        calls.submit(() -> ran.add("first"));
        assertThat(ran).isEmpty();
        atLimit.set(false);
        calls.submit(() -> done.complete(true));

        assertThat(done).succeedsWithin(PATIENCE);
        assertThat(ran).containsExactly("first");
    }

    @Test
    void aCallThatBlocksLeavesTheOtherThreadsFree() {
        BlockingCalls calls = new BlockingCalls("test", 2);

        calls.submit(done::join);
        calls.submit(() -> done.complete(true));

        assertThat(done).succeedsWithin(PATIENCE);
    }
}
