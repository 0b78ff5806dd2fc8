package dev.verbena;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class PollSetTest extends OnFakeDevice {
    private static final Duration LONG = Duration.ofDays(1);

    private final PollSet set = new PollSet();

    @Test
    void eachWorkerIsDrivenUntilItsLastRemoval() throws RdmaException {
        List<Integer> driven = new ArrayList<>();
        provider.onProgress = index -> driven.add(index) ? 1 : 0;
        for (int index : List.of(2, 1, 1)) {
            set.add(device.worker(index));
        }
        set.remove(device.worker(1));
        assertThat(set.poll(() -> driven.size() >= 4, LONG)).isTrue();

        set.remove(device.worker(1));
        assertThat(set.poll(() -> false, Duration.ZERO)).isFalse();

        assertThat(driven).containsExactly(2, 1, 2, 1, 2);
    }

    @Test
    void pollingEndsWithoutWorkAndASleepIsToldToEachWorker() throws RdmaException {
        set.add(device.worker(0));
        set.add(device.worker(2));
        assertThat(set.poll(() -> false, LONG)).isFalse();

        set.beginSleep();
        assertThat(provider.sleepers).hasToString("[1, 0, 1]");
        set.endSleep();
        assertThat(provider.sleepers).hasToString("[0, 0, 0]");
    }

    @Test
    void aBusyPollerGivesWayToALoopThatIsWoken() throws Exception {
        CountDownLatch polls = new CountDownLatch(1);
        provider.onProgress = _ -> {
            polls.countDown();
            return 1;
        };
        WaitStrategy other = device.worker(0).waiting;
        set.add(device.worker(0));
        FutureTask<Boolean> poller = new FutureTask<>(() -> other.poll(() -> false, other.deadlineAfter(LONG)));
        Thread.ofPlatform().daemon().start(poller);
        polls.await();

        set.beginSleep();
        set.onWoken();
        assertThat(poller.get(30, SECONDS)).isFalse();
        set.endSleep();

        AtomicInteger looks = new AtomicInteger();
        assertThat(set.poll(() -> looks.incrementAndGet() == 3, LONG)).isTrue();
    }
}
