package dev.verbena.cli;

import static java.nio.file.StandardCopyOption.COPY_ATTRIBUTES;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Runs the real scripts in a checkout whose path has a space, with a java and a mvn that only say how they were called. */
@DisabledOnOs(OS.WINDOWS)
class ScriptsTest {
    private final Map<String, String> environment = new HashMap<>();
    private Path folder;
    private Path checkout;
    private Path source;
    private Path builds;

    @BeforeEach
    void createCheckout(@TempDir Path temporary) throws IOException {
        folder = temporary.toRealPath();
        checkout = folder.resolve("my checkout");
        Files.createDirectories(checkout.resolve("scripts"));
        for (String script : List.of(
                "verbena", "check", "scripts/build.sh", "scripts/find-jdk.sh", "scripts/launch.sh", "scripts/run.sh")) {
            Files.copy(Path.of("..", script), checkout.resolve(script), COPY_ATTRIBUTES);
        }
        source = Files.createFile(
                Files.createDirectories(checkout.resolve("core/src/main/java")).resolve("A.java"));
        builds = Files.createFile(folder.resolve("builds"));
        script(folder.resolve("bin/mvn"), """
                echo "$*" >> "$BUILDS"; mkdir -p cli/target/lib; echo "maven speaks"; exit "${MVN_STATUS:-0}"
                """);
        environment.put("BUILDS", builds.toString());
        environment.put("PATH", folder.resolve("bin") + File.pathSeparator + System.getenv("PATH"));
        environment.put("JAVA_HOME", jdk("a jdk", "25.0.1").toString());
    }

    @Test
    void theLauncherWorksThroughLinksAndKeepsArgumentsWhole() throws IOException {
        Files.createSymbolicLink(folder.resolve("near"), Path.of("my checkout/verbena"));
        Path far = Files.createSymbolicLink(folder.resolve("bin/far"), folder.resolve("near"));
        environment.put("VERBENA_OPTS", "-Xlog:gc* -XX:+UseZGC");

        Outcome outcome = run(far, "two words", "");

        assertThat(outcome.status()).isZero();
        assertThat(outcome.out())
                .startsWith("a jdk")
                .containsSequence("-Xlog:gc*", "-XX:+UseZGC")
                .containsSequence("--module-path", checkout + "/cli/target/lib")
                .endsWith("two words", "")
                .doesNotContain("-XX:+UseSerialGC", "maven speaks");
    }

    @Test
    void anOldJdkIsPassedOverForALaterOneOnThePath() throws IOException {
        Path old = jdk("old", "17.0.15");
        environment.put("JAVA_HOME", jdk("ancient", "1.8.0_402").toString());
        Files.createSymbolicLink(folder.resolve("bin/java"), jdk("new", "26-ea").resolve("bin/java"));
        environment.put("PATH", old.resolve("bin") + File.pathSeparator + environment.get("PATH"));

        assertThat(launch().out()).startsWith("new");
    }

    @Test
    void itBuildsOnlyWhenASourceIsNewer() throws IOException {
        assertThat(launch().err()).singleElement().asString().contains("building cli");
        assertThat(launch().err()).isEmpty();
        Files.setLastModifiedTime(source, FileTime.from(Instant.now().plusSeconds(60)));
        assertThat(launch().status()).isZero();
        assertThat(Files.readAllLines(builds)).hasSize(2).allMatch(line -> line.endsWith("-pl cli -am package"));
    }

    @Test
    void severalThatStartAtOnceBuildOnce() throws IOException {
        List<Run> runs = new ArrayList<>();
        for (int count = 0; count < 4; count++) {
            runs.add(start(checkout.resolve("verbena")));
        }
        assertThat(runs).allSatisfy(run -> assertThat(run.finish().status()).isZero());
        assertThat(Files.readAllLines(builds)).hasSize(1);
    }

    @Test
    void aBuildThatFailedIsNotTakenForDone() throws IOException {
        environment.put("MVN_STATUS", "1");
        Outcome failed = launch();
        assertThat(failed.status()).isOne();
        assertThat(failed.out()).isEmpty();
        assertThat(failed.err()).contains("maven speaks");

        environment.remove("MVN_STATUS");
        assertThat(launch().status()).isZero();
        assertThat(Files.readAllLines(builds)).hasSize(2);
    }

    @Test
    void checkStartsCleanWithLintOnAndFailsWithMaven() throws IOException {
        environment.put("MVN_STATUS", "1");
        assertThat(run(checkout.resolve("check")).status()).isOne();
        assertThat(Files.readString(builds)).contains("-Plint", "clean verify");
    }

    private Path jdk(String name, String version) throws IOException {
        Path home = folder.resolve(name);
        script(home.resolve("bin/java"), "printf '%s\\n' '" + name + "' \"$@\"");
        script(home.resolve("bin/javac"), "");
        Files.writeString(home.resolve("release"), "IMPLEMENTOR=\"x\"\nJAVA_VERSION=\"" + version + "\"\n");
        return home;
    }

    private static void script(Path file, String body) throws IOException {
        Files.createDirectories(file.getParent());
        Files.writeString(file, "#!/bin/sh\n" + body);
        assertThat(file.toFile().setExecutable(true)).isTrue();
    }

    private Outcome launch() throws IOException {
        return run(checkout.resolve("verbena"));
    }

    private Outcome run(Path script, String... arguments) throws IOException {
        try (Run run = start(script, arguments)) {
            return run.finish();
        }
    }

    private Run start(Path script, String... arguments) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(script.toString()).directory(folder.toFile());
        builder.command().addAll(List.of(arguments));
        builder.environment().clear();
        builder.environment().putAll(environment);
        return Run.start(builder);
    }
}
