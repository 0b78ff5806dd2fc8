package dev.verbena.cli.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Addresses;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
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
    @CsvSource({
        "4096, 4096",
        "4k, 4096",
        "4K, 4096",
        "4KiB, 4096",
        "64B, 64",
        "1m, 1048576",
        "5GiB, 5368709120",
        "4KB, 4096",
        "4 kb, 4096",
        "4Ki, 4096",
        "1.5k, 1536",
        "2MB, 2097152",
        "512 bytes, 512"
    })
    void sizesCountInPowersOf1024(String text, long bytes) {
        assertThat(new ByteSizes().convert(text)).isEqualTo(bytes);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "k",
                "-1",
                "1.3k",
                "4.000",
                "1,5k",
                "4x",
                "4KBB",
                "4iB",
                "0x10",
                "99999999999999999999",
                "9999999999G"
            })
    void aMalformedSizeIsRefused(String text) {
        assertThatThrownBy(() -> new ByteSizes().convert(text)).isInstanceOf(TypeConversionException.class);
    }

    @ParameterizedTest
    @CsvSource({
        "90, PT90S",
        "0.05, PT0.05S",
        "1e-3, PT0.001S",
        "1s, PT1S",
        "1.5S, PT1.5S",
        "500ms, PT0.5S",
        "2m, PT2M",
        "2 minutes, PT2M",
        "1h 30min, PT90M",
        "1m30s, PT90S",
        "1d, PT24H"
    })
    void aTimeIsInSecondsUnlessItHasUnits(String text, Duration time) {
        assertThat(new Durations().convert(text)).isEqualTo(time);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "s", "-1s", "1m30", "1,5s", "1:30", "1x", "NaN", "1e99", "999999999d"})
    void aMalformedTimeIsRefused(String text) {
        assertThatThrownBy(() -> new Durations().convert(text)).isInstanceOf(TypeConversionException.class);
    }

    @ParameterizedTest
    @CsvSource({
        "LocalHost, 127.0.0.1 ::1",
        "192.0.2.0/255.255.254.0, 192.0.2.0/23",
        "10.1, 10.1",
        "fe80::/64, fe80::/64"
    })
    void anAllowedHostBecomesNetworks(String text, String networks) throws IOException {
        assertThat(AllowedHosts.networksOf(text)).containsExactly(networks.split(" "));
    }

    @Test
    void aNetmaskHasNoGaps() {
        assertThatThrownBy(() -> AllowedHosts.networksOf("192.0.2.0/0.0.0.255")).hasMessageContaining("not a netmask");
    }

    @ParameterizedTest
    @CsvSource({"0, 0 B", "1025, 1025 B", "1536, 1536 B", "4096, 4 KiB", "1125899906842624, 1024 TiB"})
    void aSizeIsPrintedExactly(long bytes, String text) {
        assertThat(ByteSizes.format(bytes)).isEqualTo(text);
    }
}
