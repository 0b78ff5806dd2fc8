package dev.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code --bind}. Only Linux has more than one loopback address. */
@EnabledOnOs(OS.LINUX)
class BindTest {
    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(strings = {"ping", "perf send --connect", "sdp"})
    void aClientConnectsFromIt(String command) throws IOException {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.ofLiteral("127.0.0.1"));
                Run _ = Run.start(command + " 127.0.0.1:" + server.getLocalPort() + " --bind 127.0.0.5");
                Socket client = server.accept()) {
            assertThat(client.getInetAddress()).isEqualTo(InetAddress.ofLiteral("127.0.0.5"));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"ping", "perf", "sdp"})
    void aWildcardListensOnlyThere(String command) throws InterruptedException {
        try (Run server = Run.start(command + " --listen 0.0.0.0:0 --bind 127.0.0.5")) {
            assertThat(server.address()).startsWith("127.0.0.5:");
        }
    }

    @ParameterizedTest
    @CsvSource({":0, 127.0.0.5", "0.0.0.0:0, 127.0.0.5", "127.0.0.1:0, 127.0.0.1"})
    void metricsAreThereUnlessLoopbackIsNamed(String metrics, String host) throws Exception {
        try (Run server = Run.start(serve() + metrics)) {
            assertThat(server.err.await("metrics at")).contains("http://" + host + ':');
        }
    }

    @Test
    void metricsOnAnotherAddressAreWrongUsage() throws IOException {
        assertThat(Run.verbena(serve() + "192.0.2.1:0").error(2)).contains("--bind allows only 127.0.0.5");
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void theSecondProcessOfPerfHasItToo(String provider) throws Exception {
        try (Run perf = Run.startJvm("perf --latency --seconds 0.2 --json --bind 127.0.0.5 --provider " + provider)) {
            perf.out.await("{");
            assertThat(perf.process().children().flatMap(child -> child.info().commandLine().stream()))
                    .singleElement()
                    .asString()
                    .contains("--bind=127.0.0.5");
            assertThat(perf.finish().status()).isZero();
        }
    }

    private String serve() throws IOException {
        return "iser serve " + Files.write(folder.resolve("disk"), new byte[4096])
                + " --iqn iqn.2026-01.org.example:disk --listen :0 --bind 127.0.0.5 --metrics ";
    }
}
