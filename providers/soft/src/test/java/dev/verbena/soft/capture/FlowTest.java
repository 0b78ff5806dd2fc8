package dev.verbena.soft.capture;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.soft.net.IpHeader;
import dev.verbena.soft.net.UdpAddress;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.BitSet;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FlowTest {
    private static final int TCP = 6;

    @ParameterizedTest
    @ValueSource(strings = {"127.0.0.1", "::1"})
    void aUdpChecksumIsNeverZero(String host) {
        assertThat(checksumsOfAllWords(host, IpHeader.UDP, 8, 6).nextClearBit(1))
                .isEqualTo(0x10000);
        assertThat(checksumsOfAllWords(host, IpHeader.UDP, 8, 6).get(0)).isFalse();
    }

    @ParameterizedTest
    @ValueSource(strings = {"127.0.0.1", "::1"})
    void aTcpChecksumIsNeverAllOnes(String host) {
        assertThat(checksumsOfAllWords(host, TCP, 20, 16).nextClearBit(0)).isEqualTo(0xFFFF);
    }

    private static BitSet checksumsOfAllWords(String host, int protocol, int headerBytes, int checksumAt) {
        UdpAddress from = new UdpAddress(InetAddress.ofLiteral(host), 50_000);
        Flow flow = new Flow(from, from.withPort(4791));
        BitSet seen = new BitSet();
        for (int word = 0; word <= 0xFFFF; word++) {
            byte[] payload = {(byte) (word >> 8), (byte) word};
            byte[] headers = flow.headers(protocol, 0, new byte[headerBytes], checksumAt, payload, 0, payload.length);
            seen.set(ByteBuffer.wrap(headers).getChar(headers.length - headerBytes + checksumAt));
        }
        return seen;
    }
}
