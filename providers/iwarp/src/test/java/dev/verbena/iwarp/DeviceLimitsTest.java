package dev.verbena.iwarp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Access;
import dev.verbena.Device;
import dev.verbena.Limit;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import dev.verbena.Resource;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** A software device refuses an object before the heap does. The guard is off, since its records would outweigh them. */
@WithVerbena(provider = "iwarp", guard = false)
@EnabledIfSystemProperty(
        named = "test.heap",
        matches = ".+",
        disabledReason = "slow, and only tells more than the core's tests in a small heap")
class DeviceLimitsTest {
    private static void assertFillsUp(Device device, Limit limit, Callable<Resource> create) throws Exception {
        long allowed = device.capabilities().limit(limit);
        Resource first = create.call();
        for (long count = 1; count < allowed; count++) {
            create.call();
        }

        assertThatThrownBy(create::call)
                .hasMessageStartingWith(
                        limit + " of device iwarp0 is " + allowed + ", but " + (allowed + 1) + " is needed");

        first.close();
        assertThat(create.call().isClosed()).isFalse();
    }

    @Test
    void queuePairs(Testbed testbed) throws Exception {
        Device device = testbed.client();
        QueuePairOptions smallest =
                QueuePairOptions.reliable(device.createCompletionQueue(1)).withDepths(1, 1);

        assertFillsUp(device, Limit.QUEUE_PAIRS, () -> device.defaultDomain().createQueuePair(smallest));
    }

    @Test
    void grants(Testbed testbed) throws Exception {
        Region region = testbed.client().defaultDomain().allocate(8);

        assertFillsUp(testbed.client(), Limit.GRANTS, () -> region.share(Access.REMOTE_READ));
    }
}
