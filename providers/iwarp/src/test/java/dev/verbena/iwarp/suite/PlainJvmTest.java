package dev.verbena.iwarp.suite;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.Verbena;
import java.io.File;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PlainJvmTest {
    @Test
    @DisplayName("U1: with only a JDK, the three jars and no JVM flag, a message arrives and nothing else is printed")
    void worksWithoutFlagsOrWarnings(@TempDir Path folder) throws Exception {
        List<String> classPath = new ArrayList<>();
        for (Class<?> member : List.of(
                Verbena.class,
                Class.forName("dev.verbena.soft.SoftDevice"),
                Class.forName("dev.verbena.iwarp.IwarpProvider"),
                Hello.class)) {
            classPath.add(Path.of(member.getProtectionDomain()
                            .getCodeSource()
                            .getLocation()
                            .toURI())
                    .toString());
        }
        Path output = folder.resolve("output");
        ProcessBuilder command = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-cp",
                        String.join(File.pathSeparator, classPath),
                        Hello.class.getName())
                .redirectErrorStream(true)
                .redirectOutput(output.toFile());
        command.environment().keySet().removeAll(Set.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));

        Process process = command.start();
        try {
            assertThat(process.waitFor(Duration.ofSeconds(60))).isTrue();
        } finally {
            process.destroyForcibly();
        }

        assertThat(output).hasContent("hello");
        assertThat(process.exitValue()).isZero();
    }

    static final class Hello {
        private Hello() {}

        public static void main(String[] args) throws Exception {
            try (Device device = Verbena.open();
                    Listener listener = device.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
                FutureTask<Connection> accepted = new FutureTask<>(listener::accept);
                Thread.startVirtualThread(accepted);
                device.connect(listener.localAddress()).send(MemorySegment.ofArray("hello".getBytes(UTF_8)));
                byte[] received = new byte[5];
                accepted.get().receive(MemorySegment.ofArray(received));
                System.out.println(new String(received, UTF_8));
            }
        }
    }
}
