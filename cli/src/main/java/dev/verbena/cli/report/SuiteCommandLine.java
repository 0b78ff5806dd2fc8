package dev.verbena.cli.report;

import dev.verbena.cli.support.SecondProcess;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** What starts the test kit's {@code HostSuite}. Only that JVM loads JUnit, from the folder {@code suite} beside the command's jars. */
final class SuiteCommandLine {
    /** Divides the long loops, which at full length would use up the host's ephemeral ports. */
    static final int SCALE_DOWN = 10;

    private SuiteCommandLine() {}

    static List<String> of(TestedDevice device, long memory, Pattern tests) throws IOException {
        List<String> command = SecondProcess.javaWithSettings(List.of(
                "-XX:+UseSerialGC",
                "-Xms32m",
                "-Xmx" + (memory + MemoryBudget.MINIMUM) / 1024 + 'k',
                "--enable-native-access=ALL-UNNAMED"));
        String ipv6 = device.ipv6().map(InetAddress::getHostAddress).orElse("");
        Map.<String, Object>of(
                        "provider", device.info().provider(),
                        "device", device.info().name(),
                        "driver", AdapterFacts.of(device.info()).getOrDefault("driver", ""),
                        "ipv4", device.ipv4().getHostAddress(),
                        "ipv6", ipv6.replaceFirst("%.*", ""),
                        "memory", memory,
                        "scaleDown", SCALE_DOWN,
                        "tests", tests)
                .forEach((key, value) -> command.add("-Dsuite." + key + '=' + value));
        command.addAll(List.of("--class-path", classPath(), "dev.verbena.testkit.runner.HostSuite"));
        return command;
    }

    private static String classPath() throws IOException {
        String modules = System.getProperty("jdk.module.path");
        if (modules == null) {
            return System.getProperty("java.class.path", ".");
        }
        Path suite = Path.of(modules, "suite");
        if (!Files.isDirectory(suite)) {
            throw new IOException(
                    "the tests are not in " + suite + "; unpack the whole archive, and run its bin/verbena");
        }
        return modules + File.separator + '*' + File.pathSeparator + suite + File.separator + '*';
    }
}
