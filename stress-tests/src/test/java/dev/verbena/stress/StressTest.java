package dev.verbena.stress;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Runs jcstress on this module's {@code *Stress} classes: briefly, unless scripts/stress sets the system properties. */
class StressTest {
    private static final String CLASS_PATH = System.getProperty("java.class.path");
    private static final String TESTS = System.getProperty("stress.tests", ".");
    private static final Long SECONDS = Long.getLong("stress.seconds");

    /** Starting JVMs takes most of a brief run, so two runs share the tests: these, and the rest. */
    private static final String HALF = "Arming|Waiting";

    /** The row of an outcome that came up, in jcstress's table. */
    private static final Pattern SAMPLED = Pattern.compile("(?m)^ *ok\\D* [1-9].* Acceptable ");

    @TempDir
    Path folder;

    @Test
    @Timeout(600)
    void noRaceBreaksItsContract() throws Exception {
        assumeTrue(Runtime.getRuntime().availableProcessors() >= 2, "a race needs two cores");
        generateHarness();
        List<String> parts = SECONDS == null ? List.of(HALF, "^(?!.*(" + HALF + "))") : List.of(TESTS);
        List<Process> runs = new ArrayList<>();
        try {
            for (String tests : parts) {
                runs.add(new ProcessBuilder(command(tests))
                        .directory(Files.createTempDirectory(folder, "run").toFile())
                        .redirectErrorStream(true)
                        .redirectOutput(logOf(runs.size()).toFile())
                        .start());
            }
            for (int part = 0; part < runs.size(); part++) {
                assertPassed(runs.get(part).waitFor(), Files.readString(logOf(part)));
            }
        } finally {
            for (Process run : runs) {
                run.descendants().forEach(ProcessHandle::destroyForcibly);
                run.destroyForcibly();
            }
        }
    }

    private static Path logOf(int part) {
        return Path.of("target", "jcstress-" + part + ".log");
    }

    private static void assertPassed(int status, String output) {
        String results = output.substring(Math.max(0, output.indexOf("RUN RESULTS:")));
        assertThat(status).as("%s", results).isZero();
        // jcstress also succeeds if it has run nothing.
        assertThat(results).containsPattern(SAMPLED).doesNotContain("[SKIPPED]");
        if (SECONDS != null) {
            System.out.println(results);
        }
    }

    /** Apart from the usual build, so that the linters never see what jcstress generates. */
    private void generateHarness() throws IOException {
        List<String> arguments = new ArrayList<>(List.of("-proc:full", "-cp", CLASS_PATH, "-d", folder.toString()));
        try (Stream<Path> files = Files.walk(Path.of("src", "test", "java"))) {
            files.map(Path::toString)
                    .filter(name -> name.endsWith("Stress.java"))
                    .filter(name -> OS.LINUX.isCurrentOs() || !name.endsWith("RingStress.java"))
                    .forEach(arguments::add);
        }
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)))
                .isZero();
    }

    private List<String> command(String tests) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-cp",
                folder + File.pathSeparator + CLASS_PATH,
                "org.openjdk.jcstress.Main"));
        // Each JVM runs one test on two cores, and compiles both actors alike.
        command.addAll(
                List.of("-v -c 2 -af NONE -sc false -f 1 -fsm 1 -iters 1 -strideCount 4 -pth false".split(" ", -1)));
        command.addAll(List.of("-t", tests, "-time", Long.toString(SECONDS == null ? 300 : 1000 * SECONDS)));
        command.addAll(List.of("-jvmArgsPrepend", "--enable-native-access=ALL-UNNAMED"));
        // C1 is warm at once, but C2 reorders more. These JVMs inherit the level above, unless it is set again.
        command.addAll(List.of("-jvmArgs", "-XX:TieredStopAtLevel=" + (SECONDS == null ? 1 : 4)));
        return command;
    }
}
