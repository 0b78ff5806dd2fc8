package dev.verbena.sdp.jdk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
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

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            listen * 7300                 | starts with 'listen'
            conect 192.0.2.0/24 80        | starts with 'conect'
            192.0.2.7:7300                | starts with '192.0.2.7:7300'
            7300                          | starts with '7300'
            bind:*:7300                   | starts with 'bind:*:7300'
            bind *:7300                   | has a colon before its port
            connect [::1]:7300            | has a colon before its port
            connect ::1                   | has no port
            connect localhost             | has no port
            bind 7300                     | needs both a host and a port
            bind *                        | needs both a host and a port
            bind                          | put the whole option in quotes
            bind,*,7300                   | has a comma
            bind * 80, connect * 80       | has a comma
            bind * 80,81                  | has a comma
            bind * 80 connect * 80        | runs into the next rule
            'bind * 7300'                 | has a quotation mark
            "bind                         | has a quotation mark
            bind * http                   | has 'http' in place of one port
            bind * 80 81                  | has '80 81' in place of one port
            bind * 65536                  | has a port above 65535
            bind * 9-8                    | has a range that ends before it starts
            connect 192.0.2.* 80          | has '192.0.2.*' in place of a host
            connect 192.0.2 80            | has '192.0.2' in place of a host
            connect 192.0.2.256 80        | has '192.0.2.256' in place of a host
            connect 1:2:3 80              | has '1:2:3' in place of a host
            connect ::/129 80             | has '::/129' in place of a host
            connect 192.0.2.7:80 *        | has '192.0.2.7:80' in place of a host
            """)
    void aMistakeIsNamed(String rules, String mistake) {
        assertThatThrownBy(() -> RoutingRules.of(rules))
                .hasMessageStartingWith("verbena.sdp.rules, line 1: the rule '" + rules + "' ")
                .hasMessageContaining(mistake);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sdp.conf", "bind.conf", "conf/my rules", "/absent/rules 2", "rules2"})
    void aMissingFileIsNamedInFull(String name) {
        assertThatThrownBy(() -> RoutingRules.of(name))
                .hasMessageContaining("there is no file " + Path.of(name).toAbsolutePath());
    }

    @Test
    void aFolderIsNoFileOfRules(@TempDir Path folder) {
        assertThatThrownBy(() -> RoutingRules.of(folder.toString()))
                .hasMessageContaining("cannot read the file of rules: " + folder);
    }

    @Test
    void rulesAreWrittenAsTheyAreRead() {
        String text = RoutingRules.of("BIND * *; connect [::1] 80;bind * 0-*").toString();
        assertThat(text).isEqualTo("bind * 0-65535; connect [::1] 80-80");
        assertThat(RoutingRules.of(text).coverConnect(new InetSocketAddress(InetAddress.ofLiteral("::1"), 80)))
                .isTrue();
    }
}
