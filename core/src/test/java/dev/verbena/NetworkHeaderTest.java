package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class NetworkHeaderTest {
    private static MemorySegment atOffsetOne(String header) {
        return MemorySegment.ofArray(HexFormat.of().parseHex("ff" + header));
    }

    /** An adapter may leave anything in the unused half. */
    @ParameterizedTest
    @ValueSource(strings = {"00", "66", "ff"})
    void ipv4IsFoundWhateverComesBeforeIt(String unused) {
        MemorySegment buffer = atOffsetOne(unused.repeat(20) + "4500003c000040004011b6adc0000201c0000202");

        assertThat(NetworkHeader.source(buffer, 1)).isEqualTo(InetAddress.ofLiteral("192.0.2.1"));
        assertThat(NetworkHeader.destination(buffer, 1)).isEqualTo(InetAddress.ofLiteral("192.0.2.2"));
    }

    @ParameterizedTest
    @CsvSource({"00000001, 2001:db8::1", "4500003c, 2001:db8::4500:3c"})
    void ipv6IsFoundThoughItsMiddleStartsLikeIpv4(String ending, String source) {
        String prefix = "20010db80000000000000000";
        MemorySegment buffer = atOffsetOne("6000000000281140" + prefix + ending + prefix + "00000002");

        assertThat(NetworkHeader.source(buffer, 1)).isEqualTo(InetAddress.ofLiteral(source));
        assertThat(NetworkHeader.destination(buffer, 1)).isEqualTo(InetAddress.ofLiteral("2001:db8::2"));
    }

    @Test
    void bufferMustHoldAllOfIt() {
        assertThatThrownBy(() -> NetworkHeader.source(atOffsetOne("00".repeat(39)), 1))
                .isInstanceOf(IndexOutOfBoundsException.class);
    }
}
