package dev.verbena.cli;

import static dev.verbena.cli.Run.verbena;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** Only Linux has more than one loopback address. */
@EnabledOnOs(OS.LINUX)
class RoceTest {
    private static final String PORT = "verbena.roce.port";

    private DatagramSocket reserved;

    @BeforeEach
    void pickPort() throws IOException {
        reserved = new DatagramSocket(0, InetAddress.ofLiteral("127.0.0.3"));
        System.setProperty(PORT, String.valueOf(reserved.getLocalPort()));
    }

    @AfterEach
    void releasePort() {
        System.clearProperty(PORT);
        reserved.close();
    }

    private static Outcome roce(String arguments) {
        return verbena(arguments + " --provider roce");
    }

    @Test
    void pingWorksFromAnotherAddressAndFromTheServersOwn() throws Exception {
        try (Run server = Run.start("ping --provider roce --guard --listen 127.0.0.1")) {
            assertThat(server.address()).isEqualTo("127.0.0.1:7174");
            for (String options :
                    new String[] {"--bind 127.0.0.2", "--guard", "--faults loss=5%,corrupt=5%,reorder=5%,seed=7"}) {
                assertThat(roce("ping 127.0.0.1 --size 20k " + options).results())
                        .singleElement()
                        .asString()
                        .startsWith("10 pings of 20480 bytes to 127.0.0.1:7174, data checked");
            }
            assertThat(server.stop().err()).noneMatch(line -> line.contains("guard"));
        }
    }

    @Test
    void eachMistakeGetsOneLineWithItsRemedy() throws Exception {
        try (Run server = Run.start("ping --provider roce --listen 127.0.0.1")) {
            server.address();

            assertThat(roce("perf --listen 127.0.0.1").error(1)).contains("one RoCE device owns", "127.0.0.2");
            assertThat(roce("ping --listen 0.0.0.0").error(1)).contains("--bind");
            assertThat(roce("ping 127.0.0.1:1").error(1)).contains("nothing listens");
        }
    }

    @Test
    void perfChecksEveryByteUnderTheGuardAndFaults() throws Exception {
        try (Run server = Run.start("perf --provider roce --guard --listen 127.0.0.2:0")) {
            for (String test : new String[] {"send", "write --size 64k", "read --size 64k", "write --latency"}) {
                String options = " --verify --guard --faults loss=1%,seed=7 --seconds 0.02 --json --connect ";
                assertThat(roce("perf " + test + options + server.address()).json())
                        .singleElement()
                        .satisfies(result -> assertThat(Double.parseDouble(result.get("messages_per_s")))
                                .isPositive());
            }
        }
    }

    @Test
    void perfAloneNeedsNoPortThatAnotherDeviceMayHold() throws Exception {
        try (Run other = Run.start("ping --provider roce --listen 127.0.0.2")) {
            other.address();

            assertThat(roce("perf read --size 4k --verify --seconds 0.02 --json --bind 127.0.0.2")
                            .json())
                    .singleElement()
                    .satisfies(result -> assertThat(result).containsEntry("test", "read"));
        }
    }

    @Test
    void perfAloneKeepsTheAddressSettingFromItsServer() throws Exception {
        try (Run run =
                Run.startJvm("perf send --provider roce --seconds 0.02 --json", "-Dverbena.roce.address=127.0.0.5")) {
            assertThat(run.finish().json()).hasSize(1);
        }
    }

    @Test
    void devicesListsItWithoutTakingThePort() throws Exception {
        try (Run other = Run.start("ping --provider roce --listen 127.0.0.1")) {
            other.address();

            assertThat(String.join("\n", roce("devices").results())).contains("roce0", "RoCEv2");
        }
    }
}
