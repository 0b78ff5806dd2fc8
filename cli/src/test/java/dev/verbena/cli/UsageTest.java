package dev.verbena.cli;

import static dev.verbena.cli.Run.verbena;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.cli.support.SecondProcess;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.Writer;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class UsageTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            ""                                | name a command
            pong                              | unknown command 'pong' (did you mean ping?)
            devices extra                     | surplus argument 'extra'
            devices --provider verbs          | choose from iwarp, roce, native
            devices --bind 127.0.0.1:9        | without a port
            ping                              | see 'verbena ping --help'
            ping PEER --listen :0             | either a HOST
            ping PEER --cuont 1               | unknown option '--cuont'
            ping PEER --count -1              | --count must be
            ping PEER --count many            | 'many'
            ping PEER --size 0                | from 1 B to 16 MiB
            ping PEER --size 17M              | from 1 B to 16 MiB
            ping PEER --size 4x               | '4x' is not a size
            ping 127.0.0.1:0                  | port 0
            ping 127.0.0.1:70000              | '70000' is not a port
            ping --listen                     | --listen
            ping --listen :0 --count 1        | --count is for the client
            perf atomic                       | choose send, write or read
            perf --listen :0 --connect PEER   | not both
            perf send --size 0                | from 1 B to 1 GiB
            perf send --size 2G               | from 1 B to 1 GiB
            perf send --batch 0               | from 1 to 1024
            perf send --batch 2 --size 1G     | a batch may hold at most 1 GiB
            perf send --latency --batch 2     | leave out --batch
            perf write --verify --size 512M   | --verify would need
            perf --seconds 0                  | --seconds must be
            report --tests (                  | --tests takes a regular expression
            report --memory 1M                | at least 256 MiB
            report --timeout 0                | --timeout must be
            report --json                     | report takes no --json
            report --provider roce --bind ::1 | leave out --bind
            perf --seconds NaN                | is not a time
            """)
    void wrongUsageIsOneLineAndStatus2(String arguments, String expected) throws IOException {
        assertThat(withPeer(arguments).error(2)).contains(expected).endsWith("--help'");
    }

    /** PEER is a port of this test's own, where a client goes if it is not stopped as it should be. */
    private static Outcome withPeer(String arguments) throws IOException {
        try (Socket reserved = Loopback.reservePort()) {
            return verbena(arguments.replace("PEER", "127.0.0.1:" + reserved.getLocalPort()));
        }
    }

    @Test
    void anErrorStaysOneLineWhateverWasTyped() {
        assertThat(verbena("ping a\nb\u001b[2J").error(2)).doesNotContain("\u001b");
    }

    @ParameterizedTest
    @CsvSource({"--help, devices", "devices --help, --provider", "ping -h, --count", "help perf, --latency"})
    void helpGoesToStandardOutput(String arguments, String expected) {
        assertThat(String.join("\n", verbena(arguments).results()))
                .contains("Usage: verbena", expected, "Exit status")
                .doesNotContain(SecondProcess.OPTION);
    }

    @Test
    void theVersionIsThatOfTheBuild() {
        assertThat(verbena("--version").results()).singleElement().asString().matches("verbena \\d+\\.\\d+\\.\\d+.*");
    }

    @Test
    void devicesShowsCapabilitiesAndWhatIsUnavailable() {
        assertThat(String.join("\n", verbena("devices").results()))
                .contains("iwarp0 (iWARP)", "native:", "unavailable:")
                .containsPattern("atomics +yes")
                .containsPattern("datagrams +no")
                .containsPattern("read depth +128");
    }

    @Test
    void devicesAsJsonIsOneObjectForEachProvider() throws IOException {
        List<Map<String, String>> providers = verbena("--json devices").json();
        assertThat(providers).extracting(provider -> provider.get("provider")).contains("iwarp", "roce", "native");
        assertThat(providers.getFirst())
                .containsEntry("available", "true")
                .containsEntry("devices/0/name", "iwarp0")
                .containsEntry("devices/0/limits/connect_private_data", "251")
                .containsValue("atomics");
        assertThat(providers.getLast()).containsEntry("available", "false").containsKey("reason");
        assertThat(verbena("devices --provider iwarp --json").json()).hasSize(1);
    }

    @Test
    void aDeviceIsChosenByName() throws IOException {
        assertThat(verbena("devices --device iwarp0 --json").json()).hasSize(1);
        assertThat(verbena("devices --device absent9").error(1)).contains("absent9");
        assertThat(verbena("ping --listen :0 --device absent9").error(1)).contains("absent9", "iwarp0");
    }

    @ParameterizedTest
    @ValueSource(strings = {"devices", "ping PEER", "ping --listen :0", "perf"})
    void theNativeProviderSaysWhatIsMissing(String command) throws IOException {
        assertThat(withPeer(command + " --provider native").error(1)).contains("libibverbs", "--provider iwarp");
    }

    @ParameterizedTest
    @ValueSource(strings = {"devices --bind 192.0.2.1", "perf --bind 192.0.2.1", "ping --listen 192.0.2.1"})
    void anAddressOfAnotherMachineIsNamed(String arguments) {
        assertThat(verbena(arguments).error(1)).contains("192.0.2.1");
    }

    @ParameterizedTest
    @ValueSource(strings = {"ping --listen", "perf --listen"})
    void aPortThatIsTakenIsNamed(String command) throws IOException {
        try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            assertThat(verbena(command + " :" + taken.getLocalPort()).error(1)).contains(":" + taken.getLocalPort());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"ping", "perf send --connect"})
    void aPortWhereNothingListensIsNamed(String command) throws IOException {
        try (Socket reserved = Loopback.reservePort()) {
            assertThat(verbena(command + " :" + reserved.getLocalPort()).error(1))
                    .contains("cannot connect to 127.0.0.1:" + reserved.getLocalPort());
        }
    }

    @Test
    void aResultThatCannotBeWrittenIsAFailure() throws IOException {
        Writer closed = Writer.nullWriter();
        closed.close();
        StringWriter err = new StringWriter();
        assertThat(Main.run(new PrintWriter(closed), new PrintWriter(err), "devices"))
                .isOne();
        assertThat(err.toString()).contains("cannot write to standard output");
    }
}
