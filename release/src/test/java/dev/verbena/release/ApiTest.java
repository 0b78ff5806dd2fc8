package dev.verbena.release;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import java.io.IOException;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReference;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;

/** Holds the exported API and the command line against release/api, where each line is a promise. */
class ApiTest {
    /** Starts a line whose arrival breaks somebody: an implementer, or a command that lacks it. */
    private static final String DEMAND = "needs ";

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
                            Stream.of("module " + module.descriptor().name()),
                            contents.list()
                                    .filter(name -> name.endsWith(".class") && !name.contains("-"))
                                    .map(name -> name.replace(".class", "").replace('/', '.'))
                                    .filter(name -> packages.contains(name.replaceFirst("\\.[^.]+$", "")))
                                    .<Class<?>>map(name -> assertDoesNotThrow(() -> Class.forName(
                                            name, false, getClass().getClassLoader())))
                                    .filter(ApiTest::isExported)
                                    .flatMap(ApiTest::describe)));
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

    private static boolean isExported(Class<?> type) {
        return type == null || (isVisible(type.getModifiers()) && isExported(type.getEnclosingClass()));
    }

    private static boolean isVisible(int modifiers) {
        return Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers);
    }

    private static Stream<String> describe(Class<?> type) {
        List<String> facts = new ArrayList<>();
        facts.add(type.isInterface() ? "interface" : "class");
        boolean isOpen = !Modifier.isFinal(type.getModifiers()) && !type.isSealed();
        facts.add(isOpen ? "can be extended" : "class");
        if (type.isRecord()) {
            facts.add(Stream.of(type.getRecordComponents())
                    .map(part -> part.getName())
                    .collect(Collectors.joining(", ", "record of ", "")));
        }
        for (Class<?> level = type;
                level != null && level.getName().startsWith("dev.");
                level = level.getSuperclass()) {
            Stream.concat(Stream.ofNullable(level.getGenericSuperclass()), Stream.of(level.getGenericInterfaces()))
                    .filter(parent ->
                            !(parent instanceof Class<?> plain) || (isExported(plain) && plain != Object.class))
                    .forEach(parent -> facts.add("is " + nameOf(parent)));
            Stream.of(level.getDeclaredFields())
                    .filter(ApiTest::isPromised)
                    .forEach(field -> facts.add(nameOf(field.getGenericType()) + ' ' + field.getName()));
            for (Method method : level.getDeclaredMethods()) {
                if (isPromised(method) && !method.getName().matches("toString|hashCode|equals")) {
                    String signature = (Modifier.isStatic(method.getModifiers()) ? "static " : "")
                            + nameOf(method.getGenericReturnType())
                            + ' '
                            + method.getName()
                            + parametersOf(method);
                    facts.add(signature);
                    facts.add(
                            isOpen && Modifier.isAbstract(method.getModifiers()) && method.getDefaultValue() == null
                                    ? DEMAND + signature
                                    : signature);
                }
            }
        }
        Stream.of(type.getDeclaredConstructors())
                .filter(ApiTest::isPromised)
                .forEach(constructor -> facts.add("new" + parametersOf(constructor)));
        String name = type.getName().substring("dev.verbena.".length());
        return Stream.concat(Stream.of(name), facts.stream().map(fact -> name + ": " + fact));
    }

    private static boolean isPromised(Member member) {
        return isVisible(member.getModifiers()) && !member.isSynthetic();
    }

    private static String parametersOf(Executable call) {
        return Stream.of(call.getGenericParameterTypes())
                        .map(ApiTest::nameOf)
                        .collect(Collectors.joining(", ", "(", call.isVarArgs() ? "...)" : ")"))
                + Stream.of(call.getExceptionTypes())
                        .map(thrown -> " throws " + nameOf(thrown))
                        .collect(Collectors.joining());
    }

    private static String nameOf(Type type) {
        return type.getTypeName().replaceAll("\\b[a-z][a-z.]*\\.", "");
    }

    private static Stream<String> describe(CommandSpec command) {
        String name = command.qualifiedName();
        List<String> facts = new ArrayList<>();
        command.options().stream().filter(option -> !option.inherited()).forEach(option -> {
            Stream.of(option.names())
                    .forEach(flag -> facts.add(
                            flag + (option.arity().max() == 0 ? "" : option.isMultiValue() ? " VALUE..." : " VALUE")));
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
