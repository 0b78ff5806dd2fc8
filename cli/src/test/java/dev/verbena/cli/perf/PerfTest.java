package dev.verbena.cli.perf;

import static dev.verbena.cli.Run.verbena;
import static java.lang.Double.parseDouble;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.verbena.cli.Loopback;
import dev.verbena.cli.Outcome;
import dev.verbena.cli.Relay;
import dev.verbena.cli.Run;
import dev.verbena.cli.support.LatencyHistogram;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PerfTest {
    @ParameterizedTest
    @CsvSource({"127.0.0.1, ''", "[::1], ' --verify'"})
    void theShortSetCoversEveryTest(String host, String options) throws Exception {
        Loopback.assumePresent(host);
        try (Run server = Run.start("perf --listen " + host + ":0")) {
            List<Map<String, String>> results = verbena(
                            "perf --seconds 0.02 --json --connect " + server.address() + options)
                    .json();

            assertThat(results)
                    .extracting(result -> String.join(
                            " ", result.get("test"), result.get("latency"), result.get("size"), result.get("batch")))
                    .containsExactly(
                            "send true 64 1",
                            "write true 64 1",
                            "read true 64 1",
                            "send false 64 1",
                            "send false 64 64",
                            "send false 1048576 1",
                            "write false 1048576 1",
                            "read false 1048576 1");
            results.forEach(PerfTest::assertConsistent);
            assertThat(server.stop().err()).noneMatch(Outcome::isComplaint);
        }
    }

    @ParameterizedTest
    @EnabledOnOs(OS.LINUX)
    @CsvSource({"'', shm", "' --faults delay=1ms', tcp", "' --provider roce', udp"})
    void itSaysWhichPathTheDataTook(String options, String path) throws Exception {
        assertThat(verbena("perf send --seconds 0.02 --json" + options).json())
                .singleElement()
                .satisfies(result -> assertThat(result).containsEntry("path", path));
    }

    private static void assertConsistent(Map<String, String> result) {
        double rate = parseDouble(result.get("messages_per_s"));
        assertThat(rate)
                .isPositive()
                .isCloseTo(
                        parseDouble(result.get("messages")) / parseDouble(result.get("seconds")),
                        withinPercentage(0.1));
        assertThat(parseDouble(result.get("mib_per_s")))
                .isCloseTo(rate * parseDouble(result.get("size")) / (1 << 20), withinPercentage(0.1));
        assertThat(parseDouble(result.get("seconds"))).isGreaterThanOrEqualTo(0.02);
        if (result.get("latency").equals("true")) {
            assertThat(parseDouble(result.get("p50_us")))
                    .isPositive()
                    .isLessThanOrEqualTo(parseDouble(result.get("p99_us")));
        } else {
            assertThat(result).doesNotContainKey("p50_us");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "send --size 1 --batch 1024",
                "write --size 1 --batch 1024",
                "read --size 1 --batch 1024",
                "write --size 1",
                "send --size 2400001 --batch 3",
                "write --size 2400001 --batch 3",
                "read --size 2400001 --batch 3",
                "send --latency --size 1",
                "write --latency --size 1",
                "write --latency --size 300001"
            })
    void awkwardShapesArriveIntact(String test) throws Exception {
        try (Run server = Run.start("perf --listen :0")) {
            List<String> table = verbena("perf " + test + " --verify --seconds 0.02 --connect " + server.address())
                    .results();
            assertThat(table).hasSize(2);
            assertThat(table.get(1)).startsWith(test.substring(0, 4)).hasSameSizeAs(table.get(0));
            assertThat(server.err.awaitContaining("INFO  served ")).endsWith("verified");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"send", "write", "read", "send --latency", "write --latency", "read --latency"})
    void verifyFindsOneWrongBit(String test) throws Exception {
        // Byte 41,000 of the stream is well inside the second message.
        assertThat(runThrough(Relay.Fault.FLIP_A_BIT, 41_000, test + " --size 32k --verify"))
                .contains("message 1 was damaged");
    }

    @ParameterizedTest
    @ValueSource(strings = {"send", "write", "read", "send --latency", "write --latency", "read --latency"})
    void aPeerThatVanishesIsOneLine(String test) throws Exception {
        assertThat(runThrough(Relay.Fault.RESET, 41_000, test + " --size 8k")).contains("lost the connection to");
    }

    @ParameterizedTest
    @ValueSource(strings = {"send", "write --latency", "read --latency"})
    void bothEndsGiveUpOnAPeerThatFallsSilent(String test) throws Exception {
        System.setProperty("verbena.cli.stallMillis", "300");
        try {
            assertThat(runThrough(Relay.Fault.FREEZE, 500, test)).contains("has not answered for");
        } finally {
            System.clearProperty("verbena.cli.stallMillis");
        }
    }

    /** Returns the client's error. A server that can know of the fault has logged it by then. */
    private static String runThrough(Relay.Fault fault, long faultAt, String test) throws Exception {
        try (Run server = Run.start("perf --listen :0");
                Relay relay = new Relay(server.socketAddress(), fault, faultAt)) {
            String error = verbena("perf " + test + " --seconds 60 --connect " + relay.address())
                    .error(1);
            if (fault != Relay.Fault.FLIP_A_BIT) {
                server.err.awaitContaining("WARN  dropped ");
            }
            return error;
        }
    }

    @Test
    void aBusyServerSaysSoAndThenServesTheNextClient() throws Exception {
        try (Run server = Run.start("perf --listen :0");
                Relay relay = new Relay(server.socketAddress(), Relay.Fault.NONE, 1000);
                Run first = Run.start("perf send --latency --seconds 100 --connect " + relay.address())) {
            relay.awaitTraffic();
            String second = "perf send --seconds 0.01 --connect " + server.address();
            assertThat(verbena(second).error(1)).contains("the server is busy");
            assertThat(server.err.awaitContaining("WARN  refused 127.0.0.1:")).contains("the server is busy");
            assertThat(first.stop().error(1)).contains("stopped before the end");
            assertThat(verbena(second).results()).hasSize(2);
        }
    }

    @Test
    void pingAndPerfTellEachOtherApart() throws Exception {
        try (Run perf = Run.start("perf --listen :0");
                Run ping = Run.start("ping --listen :0")) {
            assertThat(verbena("ping " + perf.address()).error(1)).contains("only one end runs verbena perf");
            assertThat(verbena("perf --connect " + ping.address()).error(1)).contains("only one end runs verbena perf");
        }
    }

    @Test
    void aPingPongCountsAsTwoLegsAndAReadAsOne() {
        LatencyHistogram pingPong = new LatencyHistogram(PerfOperation.SEND.legs());
        LatencyHistogram read = new LatencyHistogram(PerfOperation.READ.legs());
        pingPong.record(2000);
        read.record(2000);
        assertThat(pingPong.microsAt(50)).isEqualTo(1.0);
        assertThat(read.microsAt(50)).isEqualTo(2.0);
    }
}
