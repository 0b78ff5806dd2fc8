package dev.verbena.roce.device;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.Connection;
import dev.verbena.DeviceOptions;
import dev.verbena.Limit;
import dev.verbena.Verbena;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.QueuePairEnd;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SettingsTest {
    @ParameterizedTest
    @CsvSource({
        "roce.mtu, 1500, '256, 512, 1024, 2048 or 4096'",
        "roce.mtu, 8192, 4096",
        "roce.port, 65536, from 0 to 65535",
        "roce.peerPort, 0, from 1 to 65535",
        "roce.address, localhost, an IPv4 or IPv6 address",
        "roce.offload, maybe, true or false",
        "roce.ackTimeoutMillis, 0, from 1",
        "roce.handshakeMillis, 1s, a whole number",
        "roce.prot, 1, roce.port"
    })
    void wrongSettingIsNamedWithWhatItTakes(String key, String value, String remedy) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Verbena.open(DeviceOptions.of("roce").withSetting(key, value)))
                .withMessageContainingAll(key, remedy);
    }

    @Test
    @WithVerbena(
            provider = "roce",
            settings = {"roce.mtu=512", "roce.ackTimeoutMillis=1000", "roce.port=5000"})
    void settingsReachTheQueuePairs(Pair<QueuePairEnd> pair, Testbed testbed) throws IOException {
        Attributes path = pair.server().queuePair().query();

        assertThat(path.get(Attribute.PATH_MTU)).contains(512);
        assertThat(path.get(Attribute.ACK_TIMEOUT)).contains(Duration.ofNanos(4096L << 18));
        assertThat(path.get(Attribute.PEER_ADDRESS)).contains(new InetSocketAddress("192.0.2.1", 5000));
        assertThat(testbed.client().capabilities().limit(Limit.DATAGRAM_SIZE)).isEqualTo(512);
    }

    @Test
    @WithVerbena(provider = "roce", faults = "loss=30%")
    void extensionSimulatesLoss(Pair<Connection> pair, Testbed testbed) throws IOException {
        for (int round = 0; round < 50; round++) {
            pair.client().send(MemorySegment.ofArray(new byte[100]));
            assertThat(pair.server().receive(MemorySegment.ofArray(new byte[100])))
                    .isEqualTo(100);
        }

        assertThat(testbed.client().counters().get("wire.retries")).isPositive();
    }
}
