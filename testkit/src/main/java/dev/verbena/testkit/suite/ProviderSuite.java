package dev.verbena.testkit.suite;

import dev.verbena.Feature;
import java.io.IOException;
import org.junit.jupiter.api.Nested;

/**
 * What every provider must do, as seen through the public API. A provider's test extends this, and supplies a {@link
 * Fixture}.
 *
 * {@snippet :
 * class MyProviderTest extends ProviderSuite {
 *     protected Fixture newFixture() {
 *         return new MyFixture();
 *     }
 * }
 * }
 *
 * <p>The devices run under the {@link dev.verbena.Guard}, and a report that a test does not expect fails it.
 *
 * <p>Only the fixture can skip a test: where a device lacks a {@link Feature}, the test asserts that it is refused. Some
 * tests measure the whole process, so run nothing else in the same JVM at the same time.
 */
public abstract class ProviderSuite {
    protected ProviderSuite() {}

    /** Returns a fixture for one test. */
    protected abstract Fixture newFixture() throws IOException;

    @Nested
    final class Devices extends DeviceTests {
        Devices() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Transfers extends TransferTests {
        Transfers() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Ordering extends OrderingTests {
        Ordering() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Memory extends MemoryTests {
        Memory() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Grants extends GrantTests {
        Grants() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Workers extends WorkerTests {
        Workers() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Features extends FeatureTests {
        Features() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class InfiniBandFeatures extends InfiniBandFeatureTests {
        InfiniBandFeatures() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class SharedReceives extends SharedReceiveTests {
        SharedReceives() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Queues extends QueueTests {
        Queues() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class States extends StateTests {
        States() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Events extends EventTests {
        Events() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Connecting extends ConnectionManagerTests {
        Connecting() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Teardown extends TeardownTests {
        Teardown() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Messages extends MessageTests {
        Messages() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Connections extends ConnectionTests {
        Connections() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Listeners extends ListenerTests {
        Listeners() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Footprints extends FootprintTests {
        Footprints() {
            super(ProviderSuite.this);
        }
    }

    @Nested
    final class Allocation extends AllocationTests {
        Allocation() {
            super(ProviderSuite.this);
        }
    }
}
