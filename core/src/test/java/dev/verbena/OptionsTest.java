package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class OptionsTest extends OnFakeDevice {
    private static void assertRefused(ThrowingCallable call, String message) {
        assertThatIllegalArgumentException().isThrownBy(call).withMessage(message);
    }

    @Test
    void connectParametersNameWhatIsOutOfRange() {
        ConnectParameters defaults = ConnectParameters.defaults();
        assertRefused(() -> defaults.withReadDepths(-1, 0), "the inbound Read depth must be at least 0, not -1");
        assertRefused(() -> defaults.withReadDepths(0, -1), "the outbound Read depth must be at least 0, not -1");
        assertRefused(() -> defaults.withRetries(8, 0), "the retry count must be from 0 to 7, not 8");
        assertRefused(() -> defaults.withRetries(0, -1), "the not-ready retry count must be from 0 to 7, not -1");
        assertRefused(() -> defaults.withTimeout(Duration.ZERO), "the timeout must be positive, not PT0S");
    }

    @Test
    void connectParametersKeepEveryEarlierChoiceAndLeaveTheDefaultsAlone() {
        byte[] data = {1};
        ConnectParameters chosen = ConnectParameters.defaults()
                .withServiceId(5)
                .withTimeout(Duration.ofSeconds(6))
                .withRetries(3, 4)
                .withReadDepths(1, 2)
                .withPrivateData(data)
                .withServiceId(7);
        data[0] = 9;

        assertThat(List.of(chosen.inboundReads(), chosen.outboundReads(), chosen.retries(), chosen.notReadyRetries()))
                .containsExactly(1, 2, 3, 4);
        assertThat(chosen.timeout()).hasSeconds(6);
        assertThat(chosen.privateData()).containsExactly(1);
        assertThat(chosen.withRetries(0, 0).serviceId()).hasValue(7);
        assertThat(ConnectParameters.defaults().privateData()).isEmpty();
        assertThat(ConnectParameters.defaults().serviceId()).isEmpty();
    }

    @Test
    void endlessTimeoutIsCutToWhatNanosecondsCanCount() {
        Duration timeout = ConnectParameters.defaults()
                .withTimeout(Duration.ofSeconds(Long.MAX_VALUE))
                .timeout();

        assertThat(timeout).isBetween(Duration.ofDays(3650), Duration.ofNanos(Long.MAX_VALUE / 2));
    }

    @Test
    void connectionAndAcceptorOptionsNameWhatIsOutOfRange() {
        ConnectionOptions defaults = ConnectionOptions.defaults();
        assertRefused(() -> defaults.withReceives(4097, 1), "the number of receives must be from 1 to 4096, not 4097");
        assertRefused(() -> defaults.withReceives(1, 0), "the receive size must be from 1 to 1073741824, not 0");
        assertRefused(() -> defaults.withTimeout(Duration.ofSeconds(-1)), "the timeout must be positive, not PT-1S");
        assertRefused(() -> defaults.withMaxConnections(0), "the number of connections must be at least 1, not 0");
        assertRefused(() -> AcceptorOptions.defaults().withBacklog(0), "the backlog must be at least 1, not 0");
    }

    @Test
    void onlyFlowControlAddsToThePrivateData() {
        ConnectionOptions options = ConnectionOptions.defaults()
                .withReceives(3, 500)
                .withParameters(ConnectParameters.defaults().withPrivateData(new byte[] {7}));

        assertThat(options.settings.wireParameters(null).privateData())
                .isEqualTo(HexFormat.of().parseHex("5652424e" + "02" + "01" + "0003" + "000001f4" + "07"));
        assertThat(options.raw()
                        .withMaxConnections(1)
                        .settings
                        .wireParameters(null)
                        .privateData())
                .containsExactly(7);
    }

    @Test
    void queuePairOptionsNameWhatIsOutOfRange() {
        QueuePairOptions options = QueuePairOptions.reliable(completions);
        assertRefused(() -> options.withDepths(0, 1), "the send depth must be at least 1, not 0");
        assertRefused(() -> options.withDepths(1, 0), "the receive depth must be at least 1, not 0");
        assertRefused(() -> options.withSegments(0, 1), "the number of send segments must be at least 1, not 0");
        assertRefused(() -> options.withSegments(1, 0), "the number of receive segments must be at least 1, not 0");
        assertRefused(() -> options.withInlineSize(-1), "the inline size must be at least 0, not -1");
        assertRefused(() -> device.createCompletionQueue(0), "depth must be at least 1, not 0");
        assertRefused(() -> domain.allocate(-1), "a region cannot be -1 bytes long");
    }

    @Test
    void attributesNameWhatIsOutOfRange() {
        assertRefused(
                () -> Attributes.of(Attribute.PATH_MTU, 1500),
                "PATH_MTU must be 256, 512, 1024, 2048 or 4096, not 1500");
        assertRefused(
                () -> Attributes.of(Attribute.SEND_PSN, 1 << 24), "SEND_PSN must be from 0 to 16777215, not 16777216");
        assertRefused(
                () -> Attributes.of(Attribute.ACK_TIMEOUT, Duration.ZERO), "ACK_TIMEOUT must be positive, not PT0S");
        assertThatIllegalArgumentException()
                .isThrownBy(() ->
                        Attributes.of(Attribute.PEER_ADDRESS, InetSocketAddress.createUnresolved("peer.invalid", 1)))
                .withMessageContaining("a resolved address");
    }

    @Test
    void settingWinsOverTheSystemProperty() {
        System.setProperty("verbena.fake.colour", "red");
        try {
            DeviceOptions options = DeviceOptions.of("fake");

            assertThat(options.withSetting("fake.colour", "blue")
                            .withDevice("fake0")
                            .settings())
                    .containsEntry("fake.colour", "blue");
            assertThat(options.settings()).containsEntry("fake.colour", "red");
        } finally {
            System.clearProperty("verbena.fake.colour");
        }
    }

    @Test
    void aSettingThatNoProviderWouldClaimIsCaught() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> DeviceOptions.defaults().withSetting("crc", "true"))
                .withMessageContaining("as in iwarp.crc");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> DeviceOptions.defaults().withSetting("verbena.guard", "true"))
                .withMessageContaining("only a system property");
        assertThat(List.of("gaurd", "iwrap.crc", "guard.on")).noneMatch(key -> SettingKeys.hasOwner(key, "fake"));
        assertThat(List.of("guard", "pcap.limitMiB", "roce.mtu", "fake.colour"))
                .allMatch(key -> SettingKeys.hasOwner(key, "fake"));
    }

    @Test
    void anotherProviderKeepsTheSettings() {
        DeviceOptions options = DeviceOptions.of("iwarp").withJmx().withProvider("roce");
        assertThat(options.provider()).isEqualTo("roce");
        assertThat(options.settings()).containsEntry("jmx", "true");
    }
}
