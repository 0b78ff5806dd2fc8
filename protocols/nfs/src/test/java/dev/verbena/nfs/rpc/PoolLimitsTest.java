package dev.verbena.nfs.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.BufferPool;
import dev.verbena.Device;
import dev.verbena.PooledBuffer;
import dev.verbena.RdmaException;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

@WithVerbena(provider = "iwarp", guard = false)
class PoolLimitsTest {
    private static void fillTheHeapsShare(Device device) {
        for (int depth : List.of(1 << 22, 1 << 16)) {
            assertThrows(RdmaException.class, () -> {
                while (true) {
                    device.createCompletionQueue(depth);
                }
            });
        }
        assertThrows(RdmaException.class, () -> {
            while (true) {
                device.createProtectionDomain();
            }
        });
    }

    @Test
    void aPoolThatWasRefusedGrowsAgainOnceItHasRested(Testbed testbed) throws RdmaException {
        try (BufferPool pool = new BufferPool(testbed.server().defaultDomain(), 8, 3)) {
            PooledBuffer only = pool.poll();
            fillTheHeapsShare(testbed.client());
            assertThat(pool.poll()).isNull();
            assertThat(pool.isWaitedFor()).isTrue();
            testbed.client().close();

            only.close();

            assertThat(Stream.generate(pool::poll).limit(3)).doesNotContainNull();
            assertThat(pool.poll()).isNull();
        }
    }
}
