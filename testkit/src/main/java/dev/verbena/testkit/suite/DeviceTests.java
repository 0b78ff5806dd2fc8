package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_READ;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.ProviderInfo;
import dev.verbena.QueuePairOptions;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.StagedSend;
import dev.verbena.Verbena;
import java.util.Optional;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;

/** Finding and opening devices, and the limits that they report. */
abstract class DeviceTests extends ProviderTestBase {
    /** What a place in a queue takes under the guard, rounded up. */
    private static final int BYTES_PER_REQUEST = 1536;

    @Test
    @DisplayName("U1: the provider is found by its jar alone, and works")
    void providerIsListedAndWorks() throws Exception {
        assertThat(Verbena.providers())
                .filteredOn(provider -> provider.name().equals(client.info().provider()))
                .singleElement()
                .satisfies(provider -> {
                    assertThat(provider.unavailable()).isEmpty();
                    assertThat(provider.devices())
                            .extracting(DeviceInfo::name)
                            .contains(client.info().name());
                });
        ends().assertWorks();
    }

    @Test
    @DisplayName("U1: asking for native gives an adapter, or names what is missing")
    void nativeProviderOpensOrNamesWhatIsMissing() throws Exception {
        Optional<String> missing = Verbena.providers().stream()
                .filter(provider -> provider.name().equals("native"))
                .findFirst()
                .map(ProviderInfo::unavailable)
                .orElse(Optional.of("'native' is not installed"));
        if (missing.isPresent()) {
            assertFails(Reason.DEVICE_UNAVAILABLE, () -> Verbena.open("native")).hasMessageContaining(missing.get());
        } else {
            try (Device adapter = Verbena.open("native")) {
                assertThat(adapter.info().provider()).isEqualTo("native");
            }
        }
    }

    @Test
    void unknownDeviceIsRefusedWithTheNamesOfTheOthers() {
        DeviceOptions options = DeviceOptions.of(client.info().provider()).withDevice("absent9");
        assertFails(Reason.DEVICE_UNAVAILABLE, () -> Verbena.open(options))
                .hasMessageContainingAll("absent9", client.info().name());
    }

    @Test
    void everyLimitIsStated() {
        for (Limit limit : Limit.values()) {
            boolean applies = switch (limit) {
                case DATAGRAM_SIZE, LOOK_UP_PRIVATE_DATA, ANSWER_PRIVATE_DATA -> supports(Feature.DATAGRAMS);
                case SERVICE_ID_PRIVATE_DATA -> supports(Feature.SERVICE_IDS);
                default -> true;
            };
            assertThat(limit(limit) > 0).as("%s is above 0", limit).isEqualTo(applies);
        }
    }

    @Test
    void queuesBeyondTheLimitsAreRefused() {
        QueuePairOptions options = QueuePairOptions.reliable(near.completions);
        assertOneTooMany(Limit.QUEUE_DEPTH, n -> near.domain.createQueuePair(options.withDepths(n, 1)));
        assertOneTooMany(Limit.QUEUE_DEPTH, n -> near.domain.createQueuePair(options.withDepths(1, n)));
        assertOneTooMany(Limit.SEGMENTS, n -> near.domain.createQueuePair(options.withSegments(n, 1)));
        assertOneTooMany(Limit.INLINE_SIZE, n -> near.domain.createQueuePair(options.withInlineSize(n)));
        assertOneTooMany(Limit.COMPLETION_QUEUE_DEPTH, client::createCompletionQueue);
        assertOneTooMany(Limit.READ_DEPTH, n -> connect(DEFAULTS.withReadDepths(n, 1), DEFAULTS));
    }

    private void assertOneTooMany(Limit limit, Call.Job asking) {
        assertOneTooMany(limit, limit(limit), () -> asking.run(Math.toIntExact(limit(limit)) + 1));
    }

    @Test
    void queuePairAtTheLimitsWorks() throws Exception {
        int segments = (int) limit(Limit.SEGMENTS);
        int inline = (int) limit(Limit.INLINE_SIZE);
        int depth = (int) limit(Limit.QUEUE_DEPTH);
        int reads = (int) limit(Limit.READ_DEPTH);
        fixture.requireMemory(2L * depth * BYTES_PER_REQUEST);
        near = queuePairOn(client, shape -> shape.withSegments(segments, 1).withInlineSize(inline));
        far = queuePairOn(server, shape -> shape.withDepths(depth, depth).withSegments(1, 1));
        Region landing = far.postReceives(2, inline + segments);
        connect(DEFAULTS.withReadDepths(reads, reads));

        Region source = near.random(inline + segments);
        near.sends.sendInline(0, source.segment(), 0, inline);
        StagedSend gathered = near.sends.send(1, source, 0, 1);
        for (int at = 1; at < segments; at++) {
            gathered.and(source, at, 1);
        }
        near.sends.flush();

        assertThat(far.take(2)).extracting(Completion::length).containsExactly((long) inline, (long) segments);
        assertSameBytes(landing, 0, source, 0, inline);
        assertSameBytes(landing, inline + segments, source, 0, segments);
    }

    @Test
    void objectsOfAnotherDeviceOrDomainAreRefused() throws Exception {
        connect();
        Region foreign = keep(keep(client.createProtectionDomain()).allocate(8));

        assertIllegalArgument(
                "another device", () -> near.domain.createQueuePair(QueuePairOptions.reliable(far.completions)));
        assertIllegalArgument("another protection domain", () -> near.sends.send(1, foreign, 0, 8));
        assertIllegalArgument("another protection domain", () -> near.queuePair.share(foreign, 0, 8, REMOTE_READ));
        near.assertReaches(far);
    }
}
