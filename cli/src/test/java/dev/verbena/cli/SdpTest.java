package dev.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SdpTest {
    @TempDir
    Path folder;

    private Run start(String arguments, String name, int bytes) throws IOException {
        byte[] data = new byte[bytes];
        new SplittableRandom(bytes).nextBytes(data);
        return Run.start(Run.jvm(Main.class, "sdp --guard " + arguments)
                .redirectInput(Files.write(folder.resolve(name + ".in"), data).toFile())
                .redirectOutput(folder.resolve(name + ".out").toFile()));
    }

    @ParameterizedTest
    @CsvSource({"iwarp, 127.0.0.1, 0", "iwarp, [::1], 3000001", "roce, 127.0.0.1, 2000000"})
    void pipesBothWaysAndEndsWithTheLastDirection(String provider, String host, int fromServer) throws Exception {
        try (Run server = start("--provider " + provider + " --listen " + host + ":0", "server", fromServer);
                Run client = start("--provider " + provider + ' ' + server.address(), "client", 5_000_000)) {
            client.finish().results();
            assertThat(server.finish().err()).hasSize(1);
            assertThat(server.finish().status()).isZero();
        }
        assertThat(folder.resolve("server.out")).hasSameBinaryContentAs(folder.resolve("client.in"));
        assertThat(folder.resolve("client.out")).hasSameBinaryContentAs(folder.resolve("server.in"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void aPeerThatDiesIsAnErrorAndNoEndOfInput(String provider) throws Exception {
        try (Run server = Run.startJvm("sdp --provider " + provider + " --listen 127.0.0.1:0");
                Run client = Run.startJvm("sdp --provider " + provider + ' ' + server.address())) {
            client.type("hello");
            server.out.await("hello");
            client.process().destroyForcibly();
            client.finish();
            // RoCE has no kernel to tell of the death, so only a write finds it out at once.
            if (provider.equals("roce")) {
                server.type("anyone there?");
            }
            assertThat(server.finish().status()).isOne();
            assertThat(server.finish().err().getLast()).contains("Connection reset");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void aTransferThatIsStoppedFailsAtBothEnds(String provider) throws Exception {
        try (Run server = Run.startJvm("sdp --provider " + provider + " --listen 127.0.0.1:0");
                Run client = Run.startJvm("sdp --provider " + provider + ' ' + server.address())) {
            client.type("hello");
            server.out.await("hello");
            assertThat(server.stop().status()).isOne();
            assertThat(client.finish().status()).isOne();
            assertThat(client.finish().err().getLast()).contains("Connection reset");
        }
    }

    @Test
    void aListenerThatIsStoppedBeforeItsConnectionExitsWithZero() throws Exception {
        try (Run server = Run.startJvm("sdp --listen 127.0.0.1:0")) {
            server.address();
            assertThat(server.stop().status()).isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"sdp", "sdp 127.0.0.1", "sdp --listen 127.0.0.1:0 127.0.0.1:1"})
    void itNeedsOneAddressWithAPort(String command) {
        assertThat(Run.verbena(command).error(2)).contains("HOST:PORT");
    }
}
