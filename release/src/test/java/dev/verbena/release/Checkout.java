package dev.verbena.release;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The checkout under test, and how its checks run other programs. */
final class Checkout {
    static final Path ROOT = Path.of("..").toAbsolutePath().normalize();
    static final String VERSION = System.getProperty("release.version");
    static final String JAVA =
            Path.of(System.getProperty("java.home"), "bin", "java").toString();

    /** The folder of each library, by the end of its artifact's name. */
    static final Map<String, String> LIBRARIES = new TreeMap<>();

    static {
        for (String folder :
                "core testkit providers/soft providers/iwarp providers/roce providers/rdma-core protocols/common protocols/nfs protocols/iser protocols/sdp protocols/ipoib"
                        .split(" ", -1)) {
            LIBRARIES.put(folder.replaceFirst(".*/", ""), folder);
        }
    }

    private Checkout() {}

    static Path jarOf(String library, String suffix) {
        return ROOT.resolve(LIBRARIES.get(library), "target", "verbena-" + library + '-' + VERSION + suffix + ".jar");
    }

    /** Returns the output of a program that must succeed. */
    static String run(Path folder, String... command) throws IOException, InterruptedException {
        Path output = Files.createTempFile(folder, "output", null);
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(output.toFile());
        builder.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        Process process = builder.start();
        try {
            assertThat(process.waitFor()).as(Files.readString(output)).isZero();
            return Files.readString(output);
        } finally {
            process.destroyForcibly();
        }
    }
}
