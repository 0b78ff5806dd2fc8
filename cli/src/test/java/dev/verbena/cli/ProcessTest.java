package dev.verbena.cli;

import static dev.verbena.cli.Run.verbena;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What only shows in real processes: signals, exit statuses, and the second JVM of {@code perf}. */
class ProcessTest {
    /** The first result shows that the second process is up, and the rest takes long enough to act in. */
    private static final String SEVERAL_TESTS = "perf --seconds 0.5 --json";

    @ParameterizedTest
    @CsvSource({"ping, ping --count 0", "perf, perf write --seconds 100 --connect"})
    void sigtermEndsAServerCleanlyInMidTransfer(String command, String clientCommand) throws Exception {
        try (Run server = Run.startJvm(command + " --listen 127.0.0.1:0");
                Relay relay = new Relay(server.socketAddress(), Relay.Fault.NONE, 2000);
                Run client = Run.start(clientCommand + " " + relay.address())) {
            relay.awaitTraffic();
            assertThat(server.stop()).isEqualTo(new Outcome(0, List.of(), List.of("listening " + server.address())));
            relay.close();
            assertThat(client.finish().error(1)).contains("lost the connection");
        }
    }

    @Test
    void sigtermEndsAServerCleanlyThoughItsClientTakesNothing() throws Exception {
        try (Run server = Run.startJvm("perf --listen 127.0.0.1:0");
                Relay relay = new Relay(server.socketAddress(), Relay.Fault.FREEZE, 100_000);
                Run client = Run.start("perf read --size 16M --seconds 100 --connect " + relay.address())) {
            relay.awaitTraffic();
            assertThat(server.stop()).isEqualTo(new Outcome(0, List.of(), List.of("listening " + server.address())));
            relay.close();
            assertThat(client.finish().status()).isOne();
        }
    }

    @Test
    void theStatusReachesTheShell(@TempDir Path folder) throws IOException {
        Path noNames = Files.createFile(folder.resolve("hosts"));
        try (Socket reserved = Loopback.reservePort();
                Run failed = Run.startJvm("ping nowhere.invalid", "-Djdk.net.hosts.file=" + noNames);
                Run misconfigured = Run.startJvm("ping :" + reserved.getLocalPort(), "-Dverbena.iwarp.crc=maybe");
                Run misused = Run.startJvm("ping")) {
            assertThat(failed.finish().error(1)).contains("cannot resolve 'nowhere.invalid'");
            assertThat(misused.finish().error(2)).contains("--help");
            assertThat(misconfigured.finish().error(1)).contains("iwarp.crc must be among [auto, true, false]");
        }
    }

    @Test
    void aloneItRunsASecondProcessAndLeavesNoneBehind() throws IOException {
        Loopback.assumePresent("::1");
        assertThat(verbena("perf read --verify --seconds 0.05 --json --bind ::1")
                        .json())
                .singleElement()
                .satisfies(result -> assertThat(result).containsEntry("test", "read"));
        assertThat(ProcessHandle.current().children().filter(ProcessTest::isRunning))
                .isEmpty();
    }

    @Test
    void theSecondProcessInheritsTheOptionsAndDiesWithTheFirst() throws Exception {
        try (Run parent = Run.startJvm(SEVERAL_TESTS, "-Xmx99m", "-Dverbena.iwarp.crc=true")) {
            parent.out.await("{");
            ProcessHandle child = parent.process().children().findFirst().orElseThrow();
            try {
                assertThat(child.info().commandLine().orElseThrow()).contains("-Xmx99m", "-Dverbena.iwarp.crc=true");
                parent.process().destroyForcibly();
                long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(30);
                while (isRunning(child) && System.nanoTime() - deadline < 0) {
                    LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(10));
                }
                assertThat(isRunning(child)).isFalse();
            } finally {
                child.destroyForcibly();
            }
        }
    }

    @Test
    void theDeathOfTheSecondProcessIsOneLine() throws Exception {
        try (Run parent = Run.startJvm(SEVERAL_TESTS)) {
            parent.out.await("{");
            parent.process().children().forEach(ProcessHandle::destroyForcibly);
            Outcome end = parent.finish();
            assertThat(end.status()).isOne();
            assertThat(end.err())
                    .singleElement()
                    .asString()
                    .startsWith("verbena: ")
                    .contains("127.0.0.1");
        }
    }

    /** An orphan that nothing reaps, as in some containers, stays "alive" but has no command. */
    private static boolean isRunning(ProcessHandle process) {
        return process.isAlive() && process.info().command().isPresent();
    }
}
