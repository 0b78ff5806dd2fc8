package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What one end sees when the process at the other ends, and what a process without descriptors is told. */
@EnabledOnOs(OS.LINUX)
class ProcessEndTest {
    private static final InetAddress SERVER = InetAddress.ofLiteral("127.0.16.1");
    private static final InetAddress CLIENT = InetAddress.ofLiteral("127.0.16.2");
    private static final Duration PATIENCE = Duration.ofSeconds(60);
    private static final int MESSAGES = 10;

    private final MemorySegment message = MemorySegment.ofArray(new byte[1000]);
    private final List<Process> children = new ArrayList<>();

    @AfterEach
    void endChildren() {
        children.forEach(Process::destroyForcibly);
    }

    @ParameterizedTest
    @CsvSource({
        "iwarp, linux, false, killed",
        "iwarp, linux, true, killed",
        "iwarp, nio, true, killed",
        "iwarp, nio, false, exits",
        "iwarp, linux, true, exits",
        "roce, linux, false, killed",
        "roce, linux, true, exits",
    })
    void aPeerThatEndsWithoutClosingIsAFailure(String provider, String sockets, boolean raw, String end)
            throws Exception {
        try (Device device = Verbena.open(provider);
                Listener listener = device.listen(new InetSocketAddress(SERVER, 0), options(raw))) {
            Process child = startSender(listener, provider, sockets, raw, end);
            try (Connection connection = listener.accept(PATIENCE)) {
                receiveAll(connection);
                child.getOutputStream().close();
                if (end.equals("killed")) {
                    child.destroyForcibly();
                }
                child.waitFor();

                assertLost(() -> {
                    if (provider.equals("roce")) {
                        // UDP tells of a closed port only when something is sent. This spares the wait for a
                        // keep-alive.
                        connection.send(message);
                    }
                    return connection.receive(message, PATIENCE);
                });
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "iwarp, linux, false, closes",
        "iwarp, nio, true, closes",
        "iwarp, nio, false, closes-device",
        "roce, nio, false, closes",
        "roce, linux, false, closes-device",
    })
    void aPeerThatClosesAndEndsAtOnceIsNoFailure(String provider, String sockets, boolean raw, String end)
            throws Exception {
        try (Device device = Verbena.open(provider);
                Listener listener = device.listen(new InetSocketAddress(SERVER, 0), options(raw))) {
            Process child = startSender(listener, provider, sockets, raw, end);
            try (Connection connection = listener.accept(PATIENCE)) {
                child.getOutputStream().close();
                assertThat(child.waitFor()).isZero();

                receiveAll(connection);
                assertThat(connection.receive(message, PATIENCE)).isEqualTo(-1);
            }
        }
    }

    /** Without ICMP, which NIO does not show, the new device's answer is all that is sooner than a minute. */
    @Test
    void aRestartedPeerSaysThatItDoesNotKnowTheConnection() throws Exception {
        String provider = "roce";
        try (Device device = Verbena.open(DeviceOptions.of(provider).withSetting("soft.sockets", "nio"));
                Listener listener = device.listen(new InetSocketAddress(SERVER, 0))) {
            Process child = startSender(listener, provider, "nio", false, "killed");
            try (Connection connection = listener.accept(PATIENCE)) {
                receiveAll(connection);
                child.destroyForcibly().waitFor();

                try (Device _ = Verbena.open(DeviceOptions.of(provider).withLocalAddress(CLIENT))) {
                    connection.send(message);
                    assertThat(assertLost(() -> connection.receive(message, PATIENCE)))
                            .hasMessageContaining("restarted");
                }
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"iwarp, linux", "iwarp, nio", "roce, linux", "roce, nio"})
    void runningOutOfDescriptorsIsNamedAsSuch(String provider, String sockets) throws Exception {
        Process child =
                start(List.of("sh", "-c", "ulimit -n 200; exec \"$@\"", "sh"), Starved.class, sockets, provider);

        assertThat(child.inputReader().lines())
                .hasSize(3)
                .allMatch(line -> line.startsWith("OUT_OF_RESOURCES") && line.contains("Too many open files"));
    }

    private void receiveAll(Connection connection) throws RdmaException {
        for (int count = 0; count < MESSAGES; count++) {
            assertThat(connection.receive(message, PATIENCE)).isEqualTo(1000);
        }
    }

    private static RdmaException assertLost(Callable<Long> call) {
        RdmaException thrown = assertThrows(RdmaException.class, call::call);
        assertThat(thrown.reason()).as(thrown.getMessage()).isEqualTo(Reason.CONNECTION_LOST);
        return thrown;
    }

    private static ConnectionOptions options(boolean raw) {
        return raw ? ConnectionOptions.defaults().raw() : ConnectionOptions.defaults();
    }

    private Process startSender(Listener listener, String provider, String sockets, boolean raw, String end)
            throws IOException {
        String port = String.valueOf(listener.localAddress().getPort());
        return start(List.of(), Sender.class, sockets, provider, port, String.valueOf(raw), end);
    }

    private Process start(List<String> prefix, Class<?> main, String sockets, String... arguments) throws IOException {
        List<String> command = new ArrayList<>(prefix);
        command.addAll(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "--enable-native-access=ALL-UNNAMED",
                "-Dverbena.soft.sockets=" + sockets,
                "-cp",
                System.getProperty("java.class.path"),
                main.getName()));
        command.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT);
        builder.environment().put("LC_ALL", "C");
        children.add(builder.start());
        return children.getLast();
    }

    /** Sends its messages, waits for the end of its input, and ends as it is told. */
    static final class Sender {
        private Sender() {}

        public static void main(String[] args) throws Exception {
            Device device = Verbena.open(DeviceOptions.of(args[0]).withLocalAddress(CLIENT));
            ConnectionOptions options = ConnectionOptions.defaults();
            Connection connection = device.connect(
                    new InetSocketAddress(SERVER, Integer.parseInt(args[1])),
                    Boolean.parseBoolean(args[2]) ? options.raw() : options);
            for (int count = 0; count < MESSAGES; count++) {
                connection.send(MemorySegment.ofArray(new byte[1000]));
            }
            System.in.readAllBytes();
            switch (args[3]) {
                case "closes" -> connection.close();
                case "closes-device" -> device.close();
                case "killed" -> connection.receive(MemorySegment.NULL);
                default -> {}
            }
        }
    }

    /** Prints how each call fails once it has used up its descriptors. */
    static final class Starved {
        private Starved() {}

        public static void main(String[] args) throws Exception {
            DeviceOptions options = DeviceOptions.of(args[0]);
            Device server = Verbena.open(options);
            Device client = Verbena.open(options);
            Device unused = Verbena.open(options);
            InetSocketAddress address =
                    server.listen(new InetSocketAddress(SERVER, 0)).localAddress();
            List<Callable<?>> calls = List.of(
                    () -> client.connect(address),
                    () -> client.connectionManager().resolve(address),
                    () -> unused.listen(new InetSocketAddress(CLIENT, 0)));
            // A class that is first used later could not be read from its folder.
            for (String module : System.getProperty("java.class.path").split(":", -1)) {
                loadClassesOf(Path.of(module));
            }
            List<InputStream> held = new ArrayList<>();
            try {
                while (true) {
                    held.add(new FileInputStream("/dev/null"));
                }
            } catch (IOException full) {
                for (Callable<?> call : calls) {
                    try {
                        System.out.println("returned " + call.call() + " beside " + held.size() + " files");
                    } catch (RdmaException e) {
                        System.out.println(e.reason() + ": " + e.getMessage());
                    }
                }
            }
        }

        private static void loadClassesOf(Path folder) throws Exception {
            if (Files.isDirectory(folder)) {
                try (Stream<Path> files = Files.walk(folder)) {
                    for (Path file : files.toList()) {
                        String name = folder.relativize(file).toString();
                        if (name.endsWith(".class") && !name.contains("-")) {
                            Class.forName(
                                    name.replace(".class", "").replace('/', '.'),
                                    false,
                                    Starved.class.getClassLoader());
                        }
                    }
                }
            }
        }
    }
}
