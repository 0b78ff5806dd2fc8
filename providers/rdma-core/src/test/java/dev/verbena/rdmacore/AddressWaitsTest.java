package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.ENETUNREACH;
import static dev.verbena.rdmacore.Constants.ETIMEDOUT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class AddressWaitsTest {
    private final List<Integer> waits = new ArrayList<>();

    private AddressWaits.Attempt failing(int times, int errno) {
        return millis -> {
            waits.add(millis);
            if (waits.size() <= times) {
                throw new CallFailed("rdma_resolve_addr", errno);
            }
        };
    }

    @Test
    void firstWaitLeavesTimeToConnect() {
        assertThat(new AddressWaits(Integer.MAX_VALUE).next()).isEqualTo(100);
        assertThat(new AddressWaits(80).next()).isEqualTo(20);
        assertThat(new AddressWaits(1).next()).isEqualTo(1);
    }

    @Test
    void timeoutIsFollowedByALongerWait() throws Exception {
        new AddressWaits(5000).repeat(failing(2, ETIMEDOUT));

        assertThat(waits).containsExactly(100, 200, 400);
    }

    @Test
    void silenceEndsOnceTheTotalIsSpent() {
        assertThatThrownBy(() -> new AddressWaits(5000).repeat(failing(100, ETIMEDOUT)))
                .isInstanceOf(CallFailed.class);

        assertThat(waits).containsExactly(100, 200, 400, 800, 1600, 2000);
    }

    @Test
    void otherErrorIsNotRepeated() {
        assertThatThrownBy(() -> new AddressWaits(5000).repeat(failing(1, ENETUNREACH)))
                .isInstanceOf(CallFailed.class);

        assertThat(waits).hasSize(1);
    }
}
