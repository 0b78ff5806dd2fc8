package dev.verbena.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** A module of {@code interop/engines}. Its programs run with the JVM's default settings, and without Verbena on their class path. */
enum Engine {
    SOCKETS,
    NETTY,
    GRPC,
    KAFKA,
    SPARK;

    static final Path ROOT = Path.of(Child.LAUNCHER).toAbsolutePath().resolveSibling("");

    private static final int BUILD_SECONDS = 600;

    private final String module = name().toLowerCase(Locale.ROOT);

    void build() throws IOException {
        List<String> command = List.of(ROOT.resolve("interop/engines/build").toString(), module);
        try (Child build = new Child("the build of " + module, command, Map.of())) {
            build.awaitSuccess(BUILD_SECONDS);
        }
    }

    /** @param folder where the program runs, and keeps its temporary files */
    Child start(AgentColumn column, Path folder, String options, String program, String... arguments)
            throws IOException {
        Path target = ROOT.resolve("interop/engines", module, "target");
        List<String> command = new ArrayList<>(List.of("env", "--chdir=" + folder));
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(Child.words(options));
        command.addAll(List.of("-cp", target + "/lib/*", "dev.verbena.engines." + module + '.' + program));
        command.addAll(List.of(arguments));
        return new Child(
                program + " (" + column.title + ')',
                command,
                Map.of(
                        "JAVA_TOOL_OPTIONS",
                        column.options() + " \"-Djava.io.tmpdir=" + folder + '"',
                        "SPARK_HOME",
                        target + "/home",
                        "SPARK_SCALA_VERSION",
                        "2.13",
                        "SPARK_LOCAL_IP",
                        "127.0.0.1"));
    }
}
