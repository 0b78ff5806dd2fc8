package dev.verbena.sdp.jdk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class RoutingRulesTest {
    @ParameterizedTest
    @CsvSource({
        "connect * *, ::1, 1, true",
        "bind * *, ::1, 1, false",
        "connect 192.0.2.0/24 1024-*, 192.0.2.9, 1024, true",
        "connect 192.0.2.0/24 1024-*, 192.0.2.9, 1023, false",
        "connect 192.0.2.0/24 *, 127.0.0.1, 80, false",
        "bind * 1; CONNECT 2001:db8::/32 80 - 81, 2001:db8::7, 81, true",
        "connect localhost 80, 127.0.0.1, 80, true"
    })
    void aRuleCoversItsAddressesAlone(String rules, String host, int port, boolean covered) {
        assertThat(RoutingRules.of(rules).coverConnect(new InetSocketAddress(host, port)))
                .isEqualTo(covered);
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
    void aFileIsReadAsPeopleWriteIt(String encoding, @TempDir Path folder) throws IOException {
        Path file = Files.writeString(
                folder.resolve("sdp.conf"),
                "\uFEFF# mine\r\n\r\n\tbind\u00A0*  80 # web\r\n",
                Charset.forName(encoding));
        assertThat(RoutingRules.of(file.toString()).coverBind(new InetSocketAddress(80)))
                .isTrue();
    }

    @ParameterizedTest
    @ValueSource(strings = {"bind *", "bind * 65536", "bind * 9-8", "bind 10.0.0.0/33 *", "bind * 1; listen * 2"})
    void aMistakeNamesItsLine(String rule) {
        assertThatThrownBy(() -> RoutingRules.of("bind * 1\n" + rule))
                .hasMessageStartingWith("verbena.sdp.rules, line 2: ");
    }
}
