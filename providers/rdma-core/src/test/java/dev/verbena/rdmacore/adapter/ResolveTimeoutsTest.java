package dev.verbena.rdmacore.adapter;

import static dev.verbena.rdmacore.ffi.Constants.ENETUNREACH;
import static dev.verbena.rdmacore.ffi.Constants.ETIMEDOUT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.rdmacore.ffi.CallFailed;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class ResolveTimeoutsTest {
    private final List<Integer> waits = new ArrayList<>();

    private ResolveTimeouts.Attempt failing(int times, int errno) {
        return millis -> {
            waits.add(millis);
            if (waits.size() <= times) {
                throw new CallFailed("rdma_resolve_addr", errno);
            }
        };
    }

    @Test
    void firstWaitLeavesTimeToConnect() {
        assertThat(new ResolveTimeouts(Integer.MAX_VALUE).next()).isEqualTo(100);
        assertThat(new ResolveTimeouts(80).next()).isEqualTo(20);
        assertThat(new ResolveTimeouts(1).next()).isEqualTo(1);
    }

    @Test
    void timeoutIsFollowedByALongerWait() throws Exception {
        new ResolveTimeouts(5000).repeat(failing(2, ETIMEDOUT));

        assertThat(waits).containsExactly(100, 200, 400);
    }

    @Test
    void silenceEndsOnceTheTotalIsSpent() {
        assertThatThrownBy(() -> new ResolveTimeouts(5000).repeat(failing(100, ETIMEDOUT)))
                .isInstanceOf(CallFailed.class);

        assertThat(waits).containsExactly(100, 200, 400, 800, 1600, 2000);
    }

    @Test
    void otherErrorIsNotRepeated() {
        assertThatThrownBy(() -> new ResolveTimeouts(5000).repeat(failing(1, ENETUNREACH)))
                .isInstanceOf(CallFailed.class);

        assertThat(waits).hasSize(1);
    }
}
