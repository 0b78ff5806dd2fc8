package dev.verbena.rdmacore.ffi;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

class DowncallsTest {
    @Test
    void virtualThreadLeavesWaitingInCToAnotherAndKeepsItsInterrupt() throws Exception {
        FutureTask<Thread> waiter = new FutureTask<>(() -> {
            Thread.currentThread().interrupt();
            Thread caller = Downcalls.offCarrier(Thread::currentThread);
            assertThat(Thread.interrupted()).isTrue();
            return caller;
        });
        Thread.ofVirtual().start(waiter);

        assertThat(waiter.get().isVirtual()).isFalse();
    }
}
