package dev.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.cli.support.HostAndPort;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.IserClientOptions;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsClientOptions;
import dev.verbena.nfs.Volume;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What each protocol reports in a process that has run out of descriptors. */
@EnabledOnOs(OS.LINUX)
class DescriptorsTest {
    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void theCauseIsNamedAndNoPeerBlamed(String provider, @TempDir Path folder) throws IOException {
        try (Socket reserved = Loopback.reservePort()) {
            ProcessBuilder builder = Run.jvm(
                    Starved.class,
                    provider + " " + reserved.getLocalPort(),
                    "-Dverbena.roce.port=0",
                    "-Djdk.net.hosts.file=" + Files.createFile(folder.resolve("hosts")));
            builder.command().addAll(0, List.of("sh", "-c", "ulimit -n 256 && exec \"$@\"", "sh"));
            builder.environment().put("LC_ALL", "C");
            try (Run run = Run.start(builder)) {
                assertThat(run.finish().results())
                        .hasSize(4)
                        .allSatisfy(line -> assertThat(line)
                                .startsWith("OUT_OF_RESOURCES ")
                                .containsIgnoringCase("too many open files")
                                .doesNotContain("reach", "busy", "spelling"));
            }
        }
    }

    /** Tries everything once to load its classes, and again with no descriptor left. */
    static final class Starved {
        public static void main(String[] args) throws Exception {
            InetSocketAddress nobody =
                    new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[1]));
            NfsClientOptions nfs = NfsClientOptions.defaults().withMountPort(nobody.getPort());
            Class.forName(RdmaException.class.getName());
            Class.forName(Failure.class.getName());
            try (Device device = Verbena.open(args[0])) {
                List<Callable<?>> attempts = List.of(
                        () -> NfsClient.mount(device, nobody, "/", nfs),
                        () -> IserClient.logIn(
                                device,
                                nobody,
                                "iqn.2026-01.test:disk",
                                IserClientOptions.defaults().overTcp()),
                        () -> Volume.ofDirectory(Path.of("/dev/null")),
                        () -> HostAndPort.parse("nowhere.invalid").resolve(1, null));
                attempts.forEach(Starved::outcomeOf);
                List<InputStream> held = new ArrayList<>();
                try {
                    while (true) {
                        held.add(new FileInputStream("/dev/null"));
                    }
                } catch (IOException full) {
                    attempts.stream().map(Starved::outcomeOf).forEach(System.out::println);
                }
                for (InputStream one : held) {
                    one.close();
                }
            }
        }

        private static String outcomeOf(Callable<?> attempt) {
            try {
                return "succeeded: " + attempt.call();
            } catch (Exception e) {
                return (e instanceof RdmaException known ? known.reason() : e.getClass()) + " " + e.getMessage();
            }
        }
    }
}
