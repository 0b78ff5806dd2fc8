package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;

class WaitQueueTest extends OnFakeDevice {
    private final AtomicBoolean flag = new AtomicBoolean();

    @Test
    void oneWakeUpReachesAllThatShareACondition() throws Exception {
        WaitQueue waiters = new WaitQueue();
        BooleanSupplier ready = flag::get;
        List<Future<Boolean>> waits = new ArrayList<>();
        for (int i = 0; i < 20; i++) {
            waits.add(park(waiters, ready));
        }

        flag.set(true);
        waiters.wakeAll();

        for (Future<Boolean> wait : waits) {
            assertThat(wait.get()).isTrue();
        }
    }

    @Test
    void aThreadWithAnotherConditionDoesNotHoldUpThoseBehindIt() throws Exception {
        WaitQueue waiters = new WaitQueue();
        Future<Boolean> never = park(waiters, () -> false);
        Future<Boolean> behind = park(waiters, flag::get);

        flag.set(true);
        waiters.wakeAll();

        assertThat(behind.get()).isTrue();
        assertThat(never.cancel(true)).isTrue();
    }

    @Test
    void aWakeUpIsNotLostWhenTheConditionUsesUpItsPermit() throws Exception {
        WaitQueue waiters = new WaitQueue();
        BooleanSupplier ready = () -> {
            if (flag.getAndSet(true)) {
                return true;
            }
            waiters.wakeAll();
            // As a contended lock would.
            LockSupport.parkNanos(1);
            return false;
        };

        assertThat(waiters.await(device.waiting, ready, device.waiting.deadlineAfter(WaitStrategy.FOREVER), false))
                .isTrue();
    }

    private Future<Boolean> park(WaitQueue waiters, BooleanSupplier ready) {
        FutureTask<Boolean> wait = new FutureTask<>(
                () -> waiters.await(device.waiting, ready, device.waiting.deadlineAfter(WaitStrategy.FOREVER), false));
        Thread thread = Thread.ofPlatform().daemon().start(wait);
        while (thread.getState() != Thread.State.WAITING) {
            Thread.onSpinWait();
        }
        return wait;
    }
}
