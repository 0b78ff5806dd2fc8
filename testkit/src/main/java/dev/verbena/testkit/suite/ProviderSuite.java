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
    final class Devices extends DeviceTests {}

    @Nested
    final class Transfers extends TransferTests {}

    @Nested
    final class Ordering extends OrderingTests {}

    @Nested
    final class Memory extends MemoryTests {}

    @Nested
    final class Grants extends GrantTests {}

    @Nested
    final class ChosenKeys extends ChosenKeyTests {}

    @Nested
    final class LocalRequests extends LocalRequestTests {}

    @Nested
    final class Workers extends WorkerTests {}

    @Nested
    final class Features extends FeatureTests {}

    @Nested
    final class InfiniBandFeatures extends InfiniBandFeatureTests {}

    @Nested
    final class SharedReceives extends SharedReceiveTests {}

    @Nested
    final class Queues extends QueueTests {}

    @Nested
    final class States extends StateTests {}

    @Nested
    final class Events extends EventTests {}

    @Nested
    final class Connecting extends ConnectionManagerTests {}

    @Nested
    final class Teardown extends TeardownTests {}

    @Nested
    final class Messages extends MessageTests {}

    @Nested
    final class Connections extends ConnectionTests {}

    @Nested
    final class StartedTransfers extends StartedTransferTests {}

    @Nested
    final class Listeners extends ListenerTests {}

    @Nested
    final class Footprints extends FootprintTests {}

    @Nested
    final class Allocation extends AllocationTests {}
}
