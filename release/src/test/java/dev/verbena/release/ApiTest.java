package dev.verbena.release;

import static dev.verbena.release.Promises.DEMAND;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import java.io.IOException;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReference;
import java.lang.reflect.Constructor;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;

/**
 * Holds the API and the command line against release/api, where each line is a promise.
 *
 * <p>A type must be listed if the user docs or the examples name it, or if a listed type takes, returns, throws or extends it, unless
 * only a provider needs it. A line that is there stays a promise, whatever the docs say later.
 */
class ApiTest {
    /** The SPI, whatever names one of its types, and the constructors whose Javadoc says "For providers". */
    private static final Pattern FOR_PROVIDERS = Pattern.compile("(?<![\\w.])spi\\."
            + "|^(Capabilities|DatagramService|DeviceInfo|LimitExceededException|PeerInfo|PortInfo): new\\(");

    private static final Pattern WORD = Pattern.compile("\\w+");
    private static final Pattern TYPE_NAME = Pattern.compile("(\\w+\\.)*\\w+");

    /** The lines of all that each library exports. */
    private static final Map<String, List<String>> EXPORTED = new TreeMap<>();

    private static final Set<String> DOCUMENTED_TYPES = new HashSet<>();

    @BeforeAll
    static void readTheLibrariesAndTheDocs() throws IOException {
        for (String library : libraries()) {
            EXPORTED.put(library, exportsOf(library));
        }
        DOCUMENTED_TYPES.addAll(typesReachedFrom(
                wordsOfTheUserDocs(),
                EXPORTED.values().stream().flatMap(List::stream).toList()));
    }

    static Set<String> libraries() {
        return Checkout.LIBRARIES.keySet();
    }

    @ParameterizedTest
    @MethodSource("libraries")
    void aLibraryKeepsItsPromises(String library) throws IOException {
        compare(
                library,
                EXPORTED.get(library).stream(),
                line -> line.startsWith("module ") || (DOCUMENTED_TYPES.contains(typeOf(line)) && isForUsers(line)));
    }

    @Test
    void theDocsReachWhatTheirTypesUseButNotTheSpi() {
        List<String> lines = List.of(
                "A: nfs.B$Inner get(spi.Driver, Hidden)",
                "A: java.util.List<nfs.B> all()",
                "nfs.B$Inner: void set(C[]...) throws D",
                "C",
                "D",
                "Hidden: A owner()",
                "spi.Driver: Hidden open()");
        assertThat(typesReachedFrom(Set.of("A", "Driver"), lines)).containsExactlyInAnyOrder("A", "nfs.B", "C", "D");
    }

    @Test
    void theCommandKeepsItsPromises() throws Exception {
        Constructor<?> command = Class.forName("dev.verbena.cli.VerbenaCommand").getDeclaredConstructors()[0];
        command.setAccessible(true);
        compare("cli", describe(new CommandLine(command.newInstance((Object) null)).getCommandSpec()), _ -> true);
    }

    @Test
    void aBreakIsToldFromAnAddition() {
        Set<String> promised = Set.of("A", "A: void run()");
        assertThat(breaks(promised, Set.of("A", "A: void run()", "A: void more()", "B", "B: needs void go()")))
                .isEmpty();
        assertThat(breaks(promised, Set.of("A", "A: int run()", "A: needs void go()")))
                .containsExactlyInAnyOrder("A: void run()", "A: needs void go()");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            public class A { public void m() {} }           | public class A { protected void m() {} }
            public class A { public void m() {} }           | public class A { public final void m() {} }
            public class A { public void m() {} }           | public class A { public void m() throws Exception {} }
            public class A {}                               | public abstract class A {}
            public class A {}                               | public final class A {}
            public class A { public static int f; }         | public class A { public int f; }
            public class A { public int f; }                | public class A { public final int f = 1; }
            public interface A { int F = 1; }               | public interface A { int F = 2; }
            public @interface A { int m() default 1; }      | public @interface A { int m() default 2; }
            public class A<T> {}                            | public class A<T extends Number> {}
            public interface A { <T> void m(T t); }         | public interface A { <T extends Number> void m(T t); }
            public interface A {}                           | public interface A extends Runnable {}
            public interface A { default void m() {} }      | public interface A { void m(); }
            public interface A { java.util.Date m(); }      | public interface A { java.sql.Date m(); }
            public record A(int a) {}                       | public record A(int a, int b) {}
            public class A { public boolean equals(Object o) { return true; } } | public class A {}
            """)
    void eachKindOfBreakIsSeen(String before, String after, @TempDir Path folder) throws Exception {
        assertThat(breaks(promisesOf(before, folder), promisesOf(after, folder)))
                .isNotEmpty();
    }

    private static Set<String> promisesOf(String source, Path folder) throws Exception {
        Path file = Files.writeString(folder.resolve("A.java"), "package dev.verbena; " + source);
        assertThat(ToolProvider.getSystemJavaCompiler()
                        .run(null, null, null, "-proc:none", "-d", folder.toString(), file.toString()))
                .isZero();
        try (URLClassLoader loader =
                new URLClassLoader(new URL[] {folder.toUri().toURL()})) {
            return Promises.of(loader.loadClass("dev.verbena.A")).collect(Collectors.toSet());
        }
    }

    private static List<String> exportsOf(String library) throws IOException {
        ModuleReference module = ModuleFinder.of(Checkout.jarOf(library, ""))
                .findAll()
                .iterator()
                .next();
        Set<String> packages = module.descriptor().exports().stream()
                .filter(export -> !export.isQualified())
                .map(ModuleDescriptor.Exports::source)
                .collect(Collectors.toSet());
        List<String> lines =
                new ArrayList<>(List.of("module " + module.descriptor().name()));
        if (packages.isEmpty()) {
            return lines;
        }
        module.descriptor().requires().stream()
                .filter(other -> other.modifiers().contains(ModuleDescriptor.Requires.Modifier.TRANSITIVE))
                .forEach(other -> lines.add("module brings " + other.name()));
        try (var contents = module.open()) {
            contents.list()
                    .filter(name -> name.endsWith(".class") && !name.contains("-"))
                    .map(name -> name.replace(".class", "").replace('/', '.'))
                    .filter(name -> packages.contains(name.replaceFirst("\\.[^.]+$", "")))
                    .<Class<?>>map(name ->
                            assertDoesNotThrow(() -> Class.forName(name, false, ApiTest.class.getClassLoader())))
                    .filter(Promises::isExported)
                    .flatMap(Promises::of)
                    .forEach(lines::add);
        }
        return lines;
    }

    /** The page on the architecture is for Verbena's own developers. */
    private static Set<String> wordsOfTheUserDocs() throws IOException {
        Set<String> words = new HashSet<>();
        for (String start : List.of("README.md", "docs", "examples/src/main/java")) {
            try (Stream<Path> files = Files.walk(Checkout.ROOT.resolve(start))) {
                for (Path file : files.filter(path -> path.toString().matches(".*\\.(md|java)"))
                        .filter(path -> !path.endsWith("architecture.md"))
                        .toList()) {
                    WORD.matcher(Files.readString(file)).results().forEach(word -> words.add(word.group()));
                }
            }
        }
        return words;
    }

    /** Returns the top-level types whose simple name is among {@code words}, and all that their lines lead to. */
    private static Set<String> typesReachedFrom(Set<String> words, List<String> lines) {
        Map<String, List<String>> linesByType =
                lines.stream().filter(ApiTest::isForUsers).collect(Collectors.groupingBy(ApiTest::typeOf));
        Deque<String> pending = linesByType.keySet().stream()
                .filter(type -> words.contains(type.replaceFirst(".*\\.", "")))
                .collect(Collectors.toCollection(ArrayDeque::new));
        Set<String> reached = new HashSet<>();
        while (!pending.isEmpty()) {
            String type = pending.remove();
            if (linesByType.containsKey(type) && reached.add(type)) {
                linesByType.get(type).stream()
                        .flatMap(line -> TYPE_NAME.matcher(line).results())
                        .forEach(name -> pending.add(name.group()));
            }
        }
        return reached;
    }

    /** A nested type counts as part of its top-level type. */
    private static String typeOf(String line) {
        return line.replaceFirst("[$:].*", "");
    }

    private static boolean isForUsers(String line) {
        return !FOR_PROVIDERS.matcher(line).find();
    }

    private static void compare(String name, Stream<String> lines, Predicate<String> mustBeListed) throws IOException {
        Path file = Path.of("api", name + ".txt");
        Set<String> present = lines.collect(Collectors.toCollection(TreeSet::new));
        boolean updates = System.getProperty("release.update") != null;
        Set<String> promised = updates && !Files.exists(file) ? Set.of() : Set.copyOf(Files.readAllLines(file));
        assertThat(breaks(promised, present))
                .as("what would break the users of a release")
                .isEmpty();
        present.removeIf(line -> !promised.contains(line) && !mustBeListed.test(line));
        if (updates) {
            Files.write(file, present);
        } else {
            assertThat(present)
                    .as("additions, which ./check -Drelease.update records")
                    .filteredOn(line -> !promised.contains(line))
                    .isEmpty();
        }
    }

    private static List<String> breaks(Set<String> promised, Set<String> present) {
        return Stream.concat(
                        promised.stream().filter(line -> !present.contains(line) && !line.contains(": " + DEMAND)),
                        present.stream()
                                .filter(line -> !promised.contains(line)
                                        && line.contains(": " + DEMAND)
                                        && promised.contains(line.replaceFirst(": .*", ""))))
                .toList();
    }

    private static Stream<String> describe(CommandSpec command) {
        String name = command.qualifiedName();
        List<String> facts = new ArrayList<>();
        command.options().stream()
                .filter(option -> !option.inherited() && !option.hidden())
                .forEach(option -> {
                    Stream.of(option.names())
                            .forEach(flag -> facts.add(flag
                                    + (option.arity().max() == 0
                                            ? ""
                                            : option.isMultiValue() ? " VALUE..." : " VALUE")));
                    if (option.required()) {
                        facts.add(DEMAND + option.longestName());
                    }
                });
        command.positionalParameters().forEach(argument -> {
            facts.add("argument " + argument.index().min());
            if (argument.required()) {
                facts.add(DEMAND + "argument " + argument.index().min());
            }
        });
        return Stream.of(
                        Stream.of(name),
                        facts.stream().map(fact -> name + ": " + fact),
                        command.subcommands().values().stream().flatMap(child -> describe(child.getCommandSpec())))
                .flatMap(lines -> lines);
    }
}
