package dev.verbena.release;

import static dev.verbena.release.AgentRun.AGENT;
import static dev.verbena.release.AgentRun.LIB;
import static dev.verbena.release.AgentRun.LOOPBACK;
import static dev.verbena.release.AgentRun.RULES;
import static dev.verbena.release.AgentRun.jar;
import static dev.verbena.release.Checkout.ROOT;
import static dev.verbena.release.Checkout.VERSION;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.release.programs.JdkProgram;
import dev.verbena.release.programs.TransferProgram;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Turns the packaged agent on, in each way that a program can be started. */
class AgentTest {
    private static final String MAIN = JdkProgram.class.getName();
    private static final String SOURCE = ROOT.resolve("release/src/test/java", MAIN.replace('.', '/') + ".java")
            .toString();
    private static final String[] MOVED = {"socket 42 moved", "channel 42 moved"};
    private static final String[] ON_TCP = {"socket 42 on TCP", "channel 42 on TCP"};

    @TempDir
    static Path programs;

    /** The program alone, as a jar that is also a module. */
    private static String app;

    @TempDir
    Path folder;

    @BeforeAll
    static void packTheProgram() throws IOException {
        Path module = Files.writeString(programs.resolve("module-info.java"), "module app {}");
        String classes = programs.resolve("classes").toString();
        app = programs.resolve("app.jar").toString();
        tool("javac", "-d", classes, module.toString(), SOURCE);
        tool("jar", "-c", "-f", app, "-e", MAIN, "-C", classes, ".");
    }

    private static void tool(String name, String... arguments) {
        assertThat(ToolProvider.findFirst(name).orElseThrow().run(System.out, System.err, arguments))
                .isZero();
    }

    private AgentRun java(String... arguments) throws Exception {
        return AgentRun.java(folder, arguments);
    }

    private AgentRun runWith(Path agent) throws Exception {
        return java("-javaagent:" + agent, RULES, "-jar", app, "socket", "channel");
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void aJarNeedsOnlyTheAgentAndTheRules(String provider) throws Exception {
        java(AGENT, RULES, "-Dverbena.provider=" + provider, "-jar", app, "socket", "channel", "native")
                .printed(MOVED[0], MOVED[1], "native true");
    }

    @Test
    void aSourceFileIsMoved() throws Exception {
        java(AGENT, RULES, SOURCE, "socket", "channel").printed(MOVED);
    }

    @Test
    void aProgramInItsOwnClassLoaderIsMoved() throws Exception {
        java(AGENT, RULES, "-jar", app, "nested=" + app).printed(MOVED[0], MOVED[1], "nested true");
    }

    @Test
    void aProgramWithVerbenaOnItsClassPathSharesIt() throws Exception {
        java(AGENT, RULES, "-cp", app + ':' + LIB + "/*", MAIN, "socket", "channel")
                .printed(MOVED);
        Path own = Files.copy(jar(LIB, "sdp"), folder.resolve("own.jar"));
        java(AGENT, RULES, "-cp", app + ':' + own, MAIN, "socket", "channel").printed(MOVED);
    }

    @Test
    void aModuleIsMoved() throws Exception {
        java(AGENT, RULES, "-Dverbena.jmx=true", "-p", app, "-m", "app", "socket", "channel")
                .printed(MOVED);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sdp", "core", "nfs"})
    void aModuleThatUsesSomeOfVerbenaIsMoved(String name) throws Exception {
        String modules = "--add-modules=dev.verbena." + name;
        java(AGENT, RULES, modules, "-p", app + ':' + LIB, "-m", "app", "socket", "channel")
                .printed(MOVED);
    }

    @Test
    void noOtherLibraryBecomesVisible() throws Exception {
        java(
                        AGENT,
                        RULES,
                        "-jar",
                        app,
                        "sees=dev/verbena/Device.class",
                        "sees=picocli/CommandLine.class",
                        "sees=com/fasterxml/jackson/core/JsonParser.class",
                        "sees=org/jspecify/annotations/Nullable.class",
                        "sees=dev/verbena/cli/Main.class")
                .printed("sees true", "sees false", "sees false", "sees false", "sees false");
    }

    @Test
    void theJarInAMavenRepositoryFindsTheOthers() throws Exception {
        Path agent = null;
        for (String name : List.of("core", "common", "soft", "iwarp", "sdp")) {
            Path place = Files.createDirectories(folder.resolve("with space", "verbena-" + name, VERSION));
            agent = Files.copy(jar(LIB, name), jar(place, name));
        }
        runWith(agent).printed(MOVED);
    }

    @Test
    void theArchiveHasAnAgentInLibAndOneThatWorksAlone() throws Exception {
        Checkout.run(folder, "tar", "-xf", ROOT + "/cli/target/verbena-" + VERSION + ".tar.gz");
        Path home = folder.resolve("verbena-" + VERSION);
        runWith(Files.createSymbolicLink(folder.resolve("link.jar"), jar(home.resolve("lib"), "sdp")))
                .printed(MOVED);
        runWith(Files.move(jar(home.resolve("agent"), "agent"), folder.resolve("alone.jar")))
                .printed(MOVED);
    }

    @Test
    void theLibrarysJarAloneNamesTheOneToCopy() throws Exception {
        AgentRun run = runWith(Files.copy(jar(LIB, "sdp"), folder.resolve("alone.jar")));
        assertThat(run.printed(ON_TCP).errors()).singleElement().asString().contains("verbena-agent-" + VERSION);
    }

    @Test
    void anotherVersionOfVerbenaIsLeftAlone() throws Exception {
        Path own = Files.copy(jar(LIB, "core"), folder.resolve("own.jar"));
        try (FileSystem contents = FileSystems.newFileSystem(own)) {
            Files.writeString(
                    contents.getPath("META-INF/maven/dev.verbena/verbena-core/pom.properties"), "version=0.0.1");
        }
        java(AGENT, RULES, "-cp", app + ':' + own, MAIN, "socket", "channel")
                .printed(ON_TCP)
                .saidOnce("its own verbena-core 0.0.1");
    }

    /** Returns a copy of a jar without some classes or packages, as the first builds of this version were. */
    private Path earlierBuild(String name, String lacking) throws IOException {
        Path copy = Files.copy(jar(LIB, name), jar(folder, name));
        try (FileSystem contents = FileSystems.newFileSystem(copy);
                Stream<Path> entries = Files.walk(contents.getPath("/"))) {
            for (Path entry : entries.filter(Files::isRegularFile).toList()) {
                if (entry.toString().matches(".*/(" + lacking + ")\\.class")) {
                    Files.delete(entry);
                }
            }
        }
        return copy;
    }

    @ParameterizedTest
    @CsvSource({"core, Worker", "iwarp, IwarpWorker", "sdp, premain/.*|ModuleAccess"})
    void anEarlierBuildOfThisVersionIsLeftAlone(String name, String lacking) throws Exception {
        String classPath = app + ':' + earlierBuild(name, lacking);
        for (String agent : List.of(AGENT, "-javaagent:" + jar(ROOT.resolve("cli/target/agent"), "agent"))) {
            java(agent, RULES, "-cp", classPath, MAIN, "socket", "channel")
                    .printed(ON_TCP)
                    .saidOnce("its own verbena-" + name + ", which is an earlier build");
        }
    }

    @Test
    void anEarlierBuildAmongTheModulesIsLeftAlone() throws Exception {
        String modules = app + ':' + earlierBuild("sdp", "premain/.*|ModuleAccess|module-info");
        java(AGENT, RULES, "--add-modules=ALL-MODULE-PATH", "-p", modules, "-m", "app", "socket", "channel")
                .printed(ON_TCP)
                .saidOnce("its own verbena-sdp, which is an earlier build");
    }

    @Test
    void anEarlierBuildBesideTheAgentIsNotUsed() throws Exception {
        Path core = earlierBuild("core", "Worker");
        for (String name : List.of("common", "soft", "iwarp", "sdp")) {
            Files.copy(jar(LIB, name), jar(folder, name));
        }
        runWith(jar(folder, "sdp")).printed(ON_TCP).saidOnce(core.getFileName() + " is an earlier build");
    }

    @Test
    void theNativeProviderOfThisBuildIsTaken() throws Exception {
        java(AGENT, RULES, "-Dverbena.provider=native", "-jar", app).printed().neverSaid("stay on TCP");
    }

    @Test
    void theToolOptionsSuitTheJdksToolsToo() throws Exception {
        String options = '"' + AGENT + "\" '" + RULES + "'";
        AgentRun.of(folder, options, Checkout.JAVA, "-jar", app, "socket", "channel")
                .printed(MOVED);
        Path bin = Path.of(Checkout.JAVA).getParent();
        assertThat(AgentRun.of(folder, options, bin + "/javac", "-Xlint:all", "-d", ".", SOURCE))
                .isEqualTo(new AgentRun(0, List.of(), List.of()));
        AgentRun help = AgentRun.of(folder, options, bin + "/jcmd", "-h");
        assertThat(help.status()).isZero();
        assertThat(help.errors()).isEmpty();
    }

    @Test
    void theRulesOfAnAgentThatIsGivenTwiceAddUp() throws Exception {
        Files.writeString(folder.resolve("sdp.conf"), "bind 127.0.0.1 *\n");
        java(AGENT + "=sdp.conf", AGENT + "=connect 127.0.0.1 *", "-jar", app, "socket", "channel")
                .printed(MOVED);
        java(AGENT, AGENT + '=' + LOOPBACK, "-jar", app, "socket", "channel").printed(MOVED);
        java(AGENT, AGENT, RULES, "-jar", app, "socket", "channel").printed(MOVED);
    }

    @Test
    void withoutRulesTheProgramRunsOnAndWithAWrongOneItDoesNotStart() throws Exception {
        java(AGENT, "-jar", app, "socket", "channel").printed(ON_TCP).saidOnce("-Dverbena.sdp.rules=");
        assertThat(java(AGENT, "-Dverbena.sdp.quiet=true", "-jar", app).errors())
                .isEmpty();
        AgentRun wrong = java(AGENT + "=listen * 7300", "-jar", app, "socket");
        assertThat(wrong.status()).isEqualTo(2);
        assertThat(wrong.output()).isEmpty();
        assertThat(wrong.errors())
                .singleElement()
                .asString()
                .startsWith("verbena: the agent's argument, line 1: the rule 'listen * 7300' starts with 'listen'");
    }

    @Test
    void theFirstClassLoadsOnJava8() throws IOException {
        try (FileSystem contents = FileSystems.newFileSystem(jar(LIB, "sdp"))) {
            byte[] bytes = Files.readAllBytes(contents.getPath("dev/verbena/sdp/premain/Premain.class"));
            assertThat(ByteBuffer.wrap(bytes).getShort(6)).isEqualTo((short) 52);
        }
    }

    @Test
    void anOlderJvmRunsOnWithOneLine() throws Exception {
        Path installed = Path.of("/usr/lib/jvm");
        assumeTrue(Files.isDirectory(installed), "no other JVM is installed");
        Optional<Path> older;
        try (Stream<Path> homes = Files.list(installed)) {
            older = homes.filter(home -> home.getFileName().toString().matches("\\D+-(8|11|17|21)-.*"))
                    .map(home -> home.resolve("bin/java"))
                    .filter(Files::isExecutable)
                    .findFirst();
        }
        assumeTrue(older.isPresent(), "no older JVM is installed");
        AgentRun run = AgentRun.of(folder, "", older.get().toString(), AGENT, AGENT, RULES, "-version");
        assertThat(run.saidOnce("stay on TCP: the agent needs Java 25").status())
                .isZero();
    }

    @Test
    void theProgramCanStillConfigureTheJdk() throws Exception {
        Files.writeString(folder.resolve("sdp.conf"), "connect localhost 1\nbind ::1 1\nbind 192.0.2.0/24 1");
        String agent = AGENT + "=sdp.conf";
        java(agent, "-jar", app, "set=java.net.preferIPv4Stack:true", "wildcard")
                .printed("set true", "wildcard 0.0.0.0");
        java(agent, "-Xlog:class+init:file=initialized", "-jar", app).printed();
        assertThat(Files.readString(folder.resolve("initialized")))
                .contains("Initializing 'java/net/Socket'")
                .doesNotContainPattern("Initializing '(java/util/logging/|java/lang/management/|java/net/InetAddress"
                        + "|java/net/ProxySelector|sun/nio/ch/IOUtil|java/util/concurrent/ForkJoinPool|java/util/TimeZone"
                        + "|java/nio/channels/spi/SelectorProvider.Holder|java/lang/VirtualThread')");
    }

    @Test
    void theProgramsOwnSocketFactoryWins() throws Exception {
        java(AGENT, RULES, "-jar", app, "socket", "factory")
                .printed(MOVED[0], "factory the program's own")
                .saidOnce("its own SocketImplFactory");
    }

    @Test
    void theProgramsOwnSelectorProviderWins() throws Exception {
        assumeTrue(System.getProperty("os.name").equals("Linux"));
        String key = "java.nio.channels.spi.SelectorProvider";
        String own = "sun.nio.ch.PollSelectorProvider";
        String said = "its own SelectorProvider";
        java(AGENT, RULES, "-D" + key + '=' + own, "-jar", app, "socket", "channel")
                .printed(MOVED[0], ON_TCP[1])
                .saidOnce(said);
        java(AGENT, RULES, "-jar", app, "set=" + key + ':' + own, "channel")
                .printed("set false", ON_TCP[1])
                .saidOnce(said);
        Files.writeString(
                Files.createDirectories(folder.resolve("META-INF/services")).resolve(key), "# It names none.");
        java(AGENT, RULES, "-cp", app + ":.", MAIN, "channel")
                .printed(ON_TCP[1])
                .saidOnce(said);
    }

    @ParameterizedTest
    @CsvSource({LOOPBACK + ", moved", "connect 192.0.2.0/24 *, on TCP"})
    void transferToReachesTheChannelAfterTheJdksChecks(String rules, String way) throws Exception {
        String classes = ROOT.resolve("release/target/test-classes").toString();
        java(AGENT + '=' + rules, "-cp", classes, TransferProgram.class.getName())
                .printed(
                        "socket true " + way,
                        "other true",
                        "position 0",
                        "past the end 0",
                        "negative IllegalArgumentException in the JDK",
                        "unconnected NotYetConnectedException in the channel")
                .neverSaid("cannot patch");
    }

    @Test
    void asynchronousChannelsGetANoticeOnlyIfUsed() throws Exception {
        java(AGENT, RULES, "-jar", app, "async", "async")
                .printed("async true", "async true")
                .saidOnce("AsynchronousSocketChannel");
        java(AGENT, RULES, "-jar", app, "channel").neverSaid("AsynchronousSocketChannel");
    }

    @Test
    void nativeAccessThatIsDeniedStaysDenied() throws Exception {
        java(AGENT, RULES, "--illegal-native-access=deny", "-jar", app, "socket", "native")
                .printed(MOVED[0], "native false")
                .saidOnce("--illegal-native-access=deny");
    }
}
