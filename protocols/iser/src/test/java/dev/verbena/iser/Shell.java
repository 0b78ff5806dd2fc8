package dev.verbena.iser;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Runs this machine's programs, as judges and to set files up. A script gets its arguments as $1 and so on. */
final class Shell {
    private Shell() {}

    static void assumePresent(String... programs) throws IOException {
        for (String program : programs) {
            assumeTrue(attempt("command -v \"$1\"", program).status == 0, "this needs " + program);
        }
    }

    static void assumeRootWith(String... programs) throws IOException {
        assumeTrue(run("id -u").equals("0\n"), "this needs root");
        assumePresent(programs);
    }

    /** Returns both outputs of a script that must succeed. */
    static String run(String script, Object... arguments) throws IOException {
        Result result = attempt(script, arguments);
        assertThat(result.status).as("%s: %s", script, result.output).isZero();
        return result.output;
    }

    /** Skips the test if the system does not allow a step of its setup, such as a mount. */
    static String assume(String script, Object... arguments) throws IOException {
        Result result = attempt(script, arguments);
        assumeTrue(result.status == 0, result.output);
        return result.output;
    }

    static Result attempt(String script, Object... arguments) throws IOException {
        Process shell = start(script, arguments);
        shell.getOutputStream().close();
        String output = new String(shell.getInputStream().readAllBytes(), UTF_8);
        return new Result(shell.onExit().join().exitValue(), output);
    }

    static Process start(String script, Object... arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of("bash", "-ec", script, "bash"));
        Stream.of(arguments).map(String::valueOf).forEach(command::add);
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));
        return builder.start();
    }

    /** Returns the words that run the rest of a command as a user. */
    static String as(int uid) {
        return "setpriv --reuid " + uid + " --regid " + uid + " --clear-groups ";
    }

    /** Opens a folder to all users, copies the project's classes there, and returns the words that run a class from them. */
    static String java(Class<?> main, Path folder) throws IOException {
        Path copies = Files.createDirectories(folder.resolve("classes"));
        List<String> path = new ArrayList<>();
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
            if (entry.contains("/target/") || entry.contains("/dev/verbena/")) {
                path.add(copies + "/" + path.size());
                run("cp -rT \"$1\" \"$2\"", entry, path.getLast());
            }
        }
        run("chmod a+rx \"$1\"; chmod -R a+rX \"$2\"", folder, copies);
        return "'%s/bin/java' -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData --enable-native-access=ALL-UNNAMED -cp '%s' '%s' "
                .formatted(System.getProperty("java.home"), String.join(File.pathSeparator, path), main.getName());
    }

    record Result(int status, String output) {}
}
