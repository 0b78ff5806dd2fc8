package dev.verbena.release;

import static dev.verbena.release.Checkout.ROOT;
import static dev.verbena.release.Checkout.VERSION;
import static dev.verbena.release.Checkout.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Uses the archive and the jars as someone would who has no checkout. */
class PackagesTest {
    @TempDir
    Path folder;

    @Test
    void theArchiveRunsAnywhereAndCompletes() throws Exception {
        Path place = Files.createDirectory(folder.resolve("with space"));
        String archive =
                ROOT.resolve("cli/target/verbena-" + VERSION + ".tar.gz").toString();
        assertThat(run(place, "tar", "-xvvf", archive).lines())
                .as("what any user may read")
                .isNotEmpty()
                .allMatch(line -> line.matches(".{7}r.*"));
        Path home = place.resolve("verbena-" + VERSION);
        String command = Files.createSymbolicLink(folder.resolve("verbena"), home.resolve("bin/verbena"))
                .toString();
        assertThat(run(folder, command, "--version")).startsWith("verbena " + VERSION);
        assertThat(run(folder, command, "perf", "send", "--seconds", "1", "--json"))
                .contains("\"mib_per_s\"");
        assertThat(run(folder, command, "report", "--provider", "iwarp", "--tests", "providerIsListed|perf"))
                .contains("PASSED: 2 passed, 0 failed, 0 not run, of only the tests that match ")
                .containsPattern("read +1 MiB");
        try (Stream<Path> modules = Files.list(home.resolve("lib"))) {
            assertThat(modules).noneMatch(jar -> jar.getFileName().toString().matches(".*(junit|assertj|testkit).*"));
        }
        assertThat(run(
                        folder,
                        "bash",
                        "-c",
                        "source \"$0\"; COMP_WORDS=(verbena nfs serve --read-); COMP_CWORD=3; COMP_LINE=${COMP_WORDS[*]}; _complete_verbena; echo $COMPREPLY",
                        home.resolve("share/bash-completion/completions/verbena")
                                .toString()))
                .contains("--read-only");
    }

    @Test
    void theArchiveHasTheLibrariesAndRunsAProgramWithoutWritingToItself() throws Exception {
        Path built = ROOT.resolve("run/target/native");
        assumeTrue(Files.isDirectory(built), "needs a C compiler and rdma-core's headers");
        Path place = Files.createDirectory(folder.resolve("with space"));
        run(
                place,
                "tar",
                "-xf",
                ROOT.resolve("cli/target/verbena-" + VERSION + ".tar.gz").toString());
        Path home = place.resolve("verbena-" + VERSION);
        run(folder, "diff", "-r", built.toString(), home.resolve("native").toString());
        String script = """
                cc -w -D_GNU_SOURCE -o guest "$1/guest.c" "$1/harness.c" "$1/../../../examples/ends.c" -libverbs -lrdmacm -lpthread && touch before &&
                    "$0/bin/verbena" run -- ./guest queries_start_no_jvm && find "$0" -newer before""";
        assertThat(run(
                        folder,
                        "sh",
                        "-c",
                        script,
                        home.toString(),
                        ROOT.resolve("run/src/test/c").toString()))
                .isEqualTo("ok queries_start_no_jvm\n");
    }

    @Test
    void aUserWhoIsNotRootUnpacksTheArchiveAndRunsPerfRunAndTheAgent() throws Exception {
        assumeTrue(Files.isDirectory(ROOT.resolve("run/target/native")), "needs a C compiler and rdma-core's headers");
        Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwxrwxrwx"));
        Files.copy(ROOT.resolve("cli/target/verbena-" + VERSION + ".tar.gz"), folder.resolve("archive"));
        Files.writeString(folder.resolve("pd.c"), """
                #include <infiniband/verbs.h>
                int main(void) { return !ibv_alloc_pd(ibv_open_device(*ibv_get_device_list(0))); }""");
        Files.writeString(folder.resolve("Plain.java"), """
                void main() throws IOException {
                    try (var server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                            var client = new Socket(server.getInetAddress(), server.getLocalPort());
                            var accepted = server.accept()) {
                        client.getOutputStream().write(42);
                        IO.println("got " + accepted.getInputStream().read());
                    }
                }""");
        String script = """
                set -e; exec 2>&1; export HOME=$PWD JAVA_HOME=$0
                test "$(id -u)" != 0; tar -xf archive; cc -o pd pd.c -libverbs
                verbena-*/bin/verbena perf send --seconds 1 --json
                verbena-*/bin/verbena run -- ./pd
                "$0/bin/java" -javaagent:$(echo verbena-*/agent/*.jar) -Dverbena.sdp.rules='bind * *; connect * *' Plain.java""";
        List<String> command = new ArrayList<>();
        if (run(folder, "id", "-u").strip().equals("0")) {
            command.addAll(List.of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"));
        }
        command.addAll(List.of("sh", "-c", script, System.getProperty("java.home")));

        assertThat(run(folder, command.toArray(String[]::new)))
                .contains("\"mib_per_s\"", "go through shared memory", "got 42");
    }

    private Path unpack() throws Exception {
        run(
                folder,
                "tar",
                "-xf",
                ROOT.resolve("cli/target/verbena-" + VERSION + ".tar.gz").toString());
        return folder.resolve("verbena-" + VERSION);
    }

    @Test
    void theArchiveHasTheJavadocOfEachApi() throws Exception {
        Path home = unpack();
        for (String library : Checkout.LIBRARIES.keySet()) {
            if (Files.readAllLines(Path.of("api", library + ".txt")).stream()
                    .anyMatch(line -> !line.startsWith("module "))) {
                assertThat(home.resolve("docs/api", library, "index-all.html")).isNotEmptyFile();
            }
        }
    }

    @Test
    void systemdFindsNoFaultInTheUnits() throws Exception {
        assumeTrue(Files.isExecutable(Path.of("/usr/bin/systemd-analyze")), "needs systemd");
        Path home = unpack();
        for (String name : new String[] {"verbena-nfs.service", "verbena-iser.service"}) {
            String unit = Files.readString(home.resolve("share/systemd", name));
            Path installed = Files.writeString(folder.resolve(name), unit.replace("/opt/verbena", home.toString()));
            // A misspelt setting is only a warning, which leaves the exit status at 0.
            assertThat(run(folder, "systemd-analyze", "verify", installed.toString()))
                    .doesNotContain(name);
        }
    }

    /** It also shows that the log and the metrics find their modules, which the tests on the class path cannot. */
    @ParameterizedTest
    @CsvSource({"nfs", "iser"})
    void aUnitsCommandServesWithItsSampleSettings(String protocol) throws Exception {
        Path home = unpack();
        Files.createDirectory(folder.resolve("data"));
        Files.write(folder.resolve("disk.img"), new byte[4096]);
        String command = Files.readAllLines(home.resolve("share/systemd/verbena-" + protocol + ".service")).stream()
                .filter(line -> line.startsWith("ExecStart="))
                .findFirst()
                .orElseThrow()
                .replace("ExecStart=/opt/verbena", "exec " + home)
                .replace("/run/verbena-" + protocol, ".");
        String settings = Files.readString(home.resolve("share/systemd", protocol + ".conf"))
                .replace("/srv/", "");
        Process server = new ProcessBuilder(
                        "sh", "-c", settings + "OPTIONS='--listen :0 --metrics :0 --json'\n" + command)
                .directory(folder.toFile())
                .start();
        try (BufferedReader log = server.errorReader()) {
            assertThat(log.lines().anyMatch(line -> line.startsWith("listening ")))
                    .isTrue();
            assertThat(run(folder, home.resolve("bin/verbena").toString(), "status", "status"))
                    .contains(" " + server.pid());
            run(folder, "sh", "-c", "kill " + server.pid());
            assertThat(server.waitFor()).isZero();
        } finally {
            server.destroyForcibly();
        }
    }

    @Test
    void eachLibraryHasItsSourcesAndEachApiItsJavadoc() throws IOException {
        String bom = Files.readString(ROOT.resolve("bom/pom.xml"));
        assertThat(bom).contains("<version>" + VERSION + "</version>");
        for (String library : Checkout.LIBRARIES.keySet()) {
            assertThat(bom).contains(">verbena-" + library + '<');
            assertHas(Checkout.jarOf(library, "-sources"), "module-info.java");
            if (Files.readAllLines(Path.of("api", library + ".txt")).stream()
                    .anyMatch(line -> !line.startsWith("module "))) {
                assertHas(Checkout.jarOf(library, "-javadoc"), "index-all.html");
            }
        }
    }

    private static void assertHas(Path jar, String entry) throws IOException {
        try (ZipFile contents = new ZipFile(jar.toFile())) {
            assertThat(contents.getEntry(entry)).as("%s in %s", entry, jar).isNotNull();
        }
    }

    @Test
    void aProjectWithOneDependencyRunsOnBothPaths() throws Exception {
        Matcher declared = Pattern.compile("(?s)```xml\n(.*?)```")
                .matcher(Files.readString(ROOT.resolve("docs/first-program.md")));
        assertThat(declared.find()).isTrue();
        Files.writeString(folder.resolve("pom.xml"), declared.group(1));
        Path sources = Files.createDirectories(folder.resolve("src/main/java/first"));
        Files.writeString(sources.resolveSibling("module-info.java"), "module first { requires dev.verbena.core; }");
        Files.writeString(sources.resolve("Main.java"), """
                package first;
                public class Main {
                    public static void main(String[] args) throws Exception {
                        try (var device = dev.verbena.Verbena.open(); var listener = device.listen(new java.net.InetSocketAddress("127.0.0.1", 0))) {
                            IO.println(device.info().transport());
                        }
                    }
                }""");
        run(
                folder,
                Path.of(System.getProperty("release.maven"), "bin", "mvn").toString(),
                "-B",
                "-q",
                "-Dmaven.repo.local=" + repository(),
                "org.apache.maven.plugins:maven-compiler-plugin:compile",
                "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies");
        assertThat(run(folder, Checkout.JAVA, "-cp", "target/classes:target/dependency/*", "first.Main"))
                .isEqualToIgnoringWhitespace("iWARP");
        assertThat(run(folder, Checkout.JAVA, "-p", "target/classes:target/dependency", "-m", "first/first.Main"))
                .isEqualToIgnoringWhitespace("iWARP");
    }

    @Test
    void aBuildRemovesTheJarsOfAnEarlierVersion() throws Exception {
        Files.copy(ROOT.resolve("pom.xml"), folder.resolve("pom.xml"));
        Path old = Files.createFile(
                Files.createDirectories(folder.resolve("target/lib")).resolve("verbena-core-0.1.0.jar"));
        Path other = Files.createFile(folder.resolve("target/build.lock"));
        run(
                folder,
                Path.of(System.getProperty("release.maven"), "bin", "mvn").toString(),
                "-B",
                "-q",
                "--non-recursive",
                "-Dquick",
                "-Dmaven.repo.local=" + System.getProperty("release.repository"),
                "package");
        assertThat(old).doesNotExist();
        assertThat(other).exists();
    }

    /** Returns a repository with these jars, which borrows all else from the usual one and installs nothing there. */
    private Path repository() throws IOException {
        Path repository = Files.createDirectory(folder.resolve("repository"));
        try (Stream<Path> groups = Files.list(Path.of(System.getProperty("release.repository")))) {
            for (Path group : groups.filter(one -> !one.endsWith("dev")).toList()) {
                Files.createSymbolicLink(repository.resolve(group.getFileName()), group);
            }
        }
        install(repository, "parent", ROOT.resolve("pom.xml"), "pom");
        install(repository, "bom", ROOT.resolve("bom/pom.xml"), "pom");
        for (Map.Entry<String, String> library : Checkout.LIBRARIES.entrySet()) {
            install(repository, library.getKey(), ROOT.resolve(library.getValue(), "pom.xml"), "pom");
            install(repository, library.getKey(), Checkout.jarOf(library.getKey(), ""), "jar");
        }
        return repository;
    }

    private static void install(Path repository, String name, Path file, String type) throws IOException {
        Files.copy(
                file,
                Files.createDirectories(repository.resolve("dev/verbena/verbena-" + name, VERSION))
                        .resolve("verbena-" + name + '-' + VERSION + '.' + type));
    }
}
