package dev.verbena.sdp.mapper;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.code_intelligence.jazzer.junit.FuzzTest;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.MethodSource;

/** Any answer at all. A build runs the seeds, the saved findings and each change of one byte; {@code scripts/fuzz} searches. */
class ParsersFuzzTest {
    @MethodSource("answers")
    @FuzzTest
    void portMapping(byte[] input) throws IOException {
        PortMapping mapping;
        try {
            mapping = decode(input);
        } catch (ProtocolException refused) {
            // The client then goes by TCP, and any other is a finding.
            return;
        }
        assertThat(decode(mapping.encode())).isEqualTo(mapping);
    }

    private static PortMapping decode(byte[] answer) throws IOException {
        return PortMapping.read(new ByteArrayInputStream(answer));
    }

    static Stream<byte[]> answers() {
        return Stream.of(
                        "56504d31" + "1b58800080010304" + "7f000001" + "00".repeat(12),
                        "56504d31" + "005000000050" + "0010" + "fd".repeat(16))
                .map(HexFormat.of()::parseHex);
    }

    @Test
    void eachChangeOfOneByte() throws IOException {
        for (byte[] seed : answers().toList()) {
            assertThat(decode(seed).encode()).isEqualTo(seed);
            for (int at = 0; at < seed.length; at++) {
                byte[] cut = Arrays.copyOf(seed, at);
                assertThatThrownBy(() -> decode(cut)).isInstanceOf(ProtocolException.class);
                byte[] changed = Arrays.copyOf(seed, seed.length);
                for (int value = 0; value < 256; value++) {
                    changed[at] = (byte) value;
                    portMapping(changed);
                }
            }
        }
    }
}
