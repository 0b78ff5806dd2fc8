package dev.verbena.cli.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Addresses;
import java.io.IOException;
import java.net.InetAddress;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine.TypeConversionException;

class SyntaxTest {
    @ParameterizedTest
    @CsvSource({
        "192.0.2.1, 192.0.2.1:7174",
        "192.0.2.1:9, 192.0.2.1:9",
        "0.0.0.0:0, 0.0.0.0:0",
        "::1, [::1]:7174",
        "::, [::]:7174",
        "[::1], [::1]:7174",
        "[2001:db8::1]:65535, [2001:db8::1]:65535",
        "2001:db8::1:80, [2001:db8::1:80]:7174",
        "[fe80::1%1]:9, [fe80::1%1]:9",
        ":9, 127.0.0.1:9",
        "9, 127.0.0.1:9"
    })
    void anAddressMayLeaveOutItsPortOrItsHost(String text, String expected) throws IOException {
        assertThat(Addresses.format(HostAndPort.parse(text).resolve(7174, null)))
                .isEqualTo(expected);
    }

    @Test
    void aNameIsLookedUp() throws IOException {
        assertThat(HostAndPort.parse("localhost:9").resolve(7174, null).getAddress())
                .matches(InetAddress::isLoopbackAddress);
    }

    @ParameterizedTest
    @CsvSource({"192.0.2.1, 192.0.2.1:9", "0.0.0.0, 127.0.0.1:9", "::, [::1]:9"})
    void aPortAloneIsOnTheBoundAddressButNeverOnAWildcard(String bound, String expected) throws IOException {
        assertThat(Addresses.format(HostAndPort.parse(":9").resolve(0, InetAddress.ofLiteral(bound))))
                .isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                ":",
                "host:",
                "host:x",
                "host:65536",
                "host:-1",
                "99999999999",
                "[::1",
                "[::1]9",
                "[]",
                "[host]:9",
                "a:b:c",
                "10.1",
                "1.2.3.256",
                "two words",
                "tcp://host"
            })
    void aMalformedAddressIsRefused(String text) {
        assertThatThrownBy(() -> HostAndPort.parse(text)).isInstanceOf(TypeConversionException.class);
    }

    @ParameterizedTest
    @CsvSource({"4096, 4096", "4k, 4096", "4K, 4096", "4KiB, 4096", "64B, 64", "1m, 1048576", "5GiB, 5368709120"})
    void sizesCountInPowersOf1024(String text, long bytes) {
        assertThat(new ByteSizes().convert(text)).isEqualTo(bytes);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "k", "-1", "1.5k", "4x", "4KB", "4iB", "0x10", "99999999999999999999", "9999999999G"})
    void aMalformedSizeIsRefused(String text) {
        assertThatThrownBy(() -> new ByteSizes().convert(text)).isInstanceOf(TypeConversionException.class);
    }

    @ParameterizedTest
    @CsvSource({"0, 0 B", "1025, 1025 B", "1536, 1536 B", "4096, 4 KiB", "1125899906842624, 1024 TiB"})
    void aSizeIsPrintedExactly(long bytes, String text) {
        assertThat(ByteSizes.format(bytes)).isEqualTo(text);
    }
}
