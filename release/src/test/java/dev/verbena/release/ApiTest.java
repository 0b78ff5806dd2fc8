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
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;

/** Holds the exported API and the command line against release/api, where each line is a promise. */
class ApiTest {
    @ParameterizedTest
    @ValueSource(
            strings = {"core", "testkit", "soft", "iwarp", "roce", "rdma-core", "common", "nfs", "iser", "sdp", "ipoib"
            })
    void aLibraryKeepsItsPromises(String library) throws IOException {
        ModuleReference module = ModuleFinder.of(Checkout.jarOf(library, ""))
                .findAll()
                .iterator()
                .next();
        Set<String> packages = module.descriptor().exports().stream()
                .filter(export -> !export.isQualified())
                .map(ModuleDescriptor.Exports::source)
                .collect(Collectors.toSet());
        try (var contents = module.open()) {
            compare(
                    library,
                    Stream.concat(
                            Stream.concat(
                                    Stream.of("module " + module.descriptor().name()),
                                    module.descriptor().requires().stream()
                                            .filter(other -> other.modifiers()
                                                    .contains(ModuleDescriptor.Requires.Modifier.TRANSITIVE))
                                            .map(other -> "module brings " + other.name())),
                            contents.list()
                                    .filter(name -> name.endsWith(".class") && !name.contains("-"))
                                    .map(name -> name.replace(".class", "").replace('/', '.'))
                                    .filter(name -> packages.contains(name.replaceFirst("\\.[^.]+$", "")))
                                    .<Class<?>>map(name -> assertDoesNotThrow(() -> Class.forName(
                                            name, false, getClass().getClassLoader())))
                                    .filter(Promises::isExported)
                                    .flatMap(Promises::of)));
        }
    }

    @Test
    void theCommandKeepsItsPromises() throws Exception {
        Constructor<?> command = Class.forName("dev.verbena.cli.VerbenaCommand").getDeclaredConstructors()[0];
        command.setAccessible(true);
        compare("cli", describe(new CommandLine(command.newInstance((Object) null)).getCommandSpec()));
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

    private static void compare(String name, Stream<String> lines) throws IOException {
        Path file = Path.of("api", name + ".txt");
        Set<String> present = lines.collect(Collectors.toCollection(TreeSet::new));
        boolean updates = System.getProperty("release.update") != null;
        Set<String> promised = updates && !Files.exists(file) ? Set.of() : Set.copyOf(Files.readAllLines(file));
        assertThat(breaks(promised, present))
                .as("what would break the users of a release")
                .isEmpty();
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
