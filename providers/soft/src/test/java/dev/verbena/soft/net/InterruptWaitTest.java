package dev.verbena.soft.net;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs(OS.LINUX)
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class InterruptWaitTest {
    @Test
    void anInterruptBetweenWaitsEndsTheNextAndIsNoWorkForAPoller() throws IOException {
        LinuxNetwork network = new LinuxNetwork();
        try {
            network.interruptWait();
            assertThat(network.dispatch()).isZero();
            network.await(Integer.MAX_VALUE);
            assertThat(network.dispatch()).isZero();
        } finally {
            network.close();
        }
    }
}
