package dev.verbena.release;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.Dependency;
import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.domain.properties.HasName;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.library.dependencies.SlicesRuleDefinition;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The layering of docs/architecture.md. */
class LayeringTest {
    private static final JavaClasses ALL = new ClassFileImporter().importPackages("dev.verbena");

    private static final String CONNECTION_LAYER =
            "dev\\.verbena\\.((Connection|Listener|ConnectionOptions|Transfer)(\\$.*)?|internal\\.connection\\..*)";

    /** Each part may use itself, the API of the core, the JDK, and what is listed. */
    @ParameterizedTest
    @CsvSource({
        "dev.verbena, spi guard internal..",
        "dev.verbena.internal, ''",
        "dev.verbena.internal.connection, internal",
        "dev.verbena.guard, spi",
        "dev.verbena.spi, ''",
        "dev.verbena.soft.., spi",
        "dev.verbena.iwarp.., spi soft..",
        "dev.verbena.roce.., spi soft..",
        "dev.verbena.rdmacore.., spi",
        "dev.verbena.common.., ''",
        "dev.verbena.nfs.., common",
        "dev.verbena.iser.., common",
        "dev.verbena.sdp.., common soft.shm soft.net",
        "dev.verbena.ipoib.., common",
        "dev.verbena.run.., rdmacore.ffi soft.fault"
    })
    void aPartUsesOnlyWhatLiesBeneathIt(String part, String beneath) {
        classes()
                .that()
                .resideInAPackage(part)
                .should()
                .onlyDependOnClassesThat()
                .resideInAnyPackage(Stream.concat(
                                Stream.of(
                                        part,
                                        "dev.verbena",
                                        "",
                                        "java..",
                                        "javax..",
                                        "jdk.jfr..",
                                        "jdk.net",
                                        "com.sun.security.auth.module",
                                        "org.jspecify.."),
                                Stream.of(beneath.split(" ", -1)).map(name -> "dev.verbena." + name))
                        .toArray(String[]::new))
                .check(ALL);
    }

    @Test
    void ofSdpOnlyTheSocketsInSharedMemoryUseTheSoftwareDevicesRings() {
        noClasses()
                .that()
                .resideInAPackage("dev.verbena.sdp..")
                .and()
                .resideOutsideOfPackage("dev.verbena.sdp.shm")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("dev.verbena.soft..")
                .check(ALL);
    }

    /** The compiler holds the internal package to this, but not the public types, which share a package with the verbs. */
    @Test
    void connectionsUseOnlyThePublicVerbs() {
        assertThat(hiddenUsesBy(name -> name.matches(CONNECTION_LAYER))).isEmpty();
        assertThat(hiddenUsesBy("dev.verbena.Acceptor"::equals))
                .as("the search finds fields, methods and types in a class that does use them")
                .anyMatch(use -> use.contains("Device.driver"))
                .anyMatch(use -> use.contains("Device.waiting"))
                .anyMatch(use -> use.contains("EventQueue.take"))
                .anyMatch(use -> use.contains("has type <dev.verbena.WaitQueue>"))
                .anyMatch(use -> use.contains("has type <dev.verbena.spi.AcceptorDriver>"));
    }

    /** Describes what some classes use of the core that no other module could, or that is the SPI. */
    private static List<String> hiddenUsesBy(Predicate<String> user) {
        Predicate<JavaClass> isVerbs = type -> type.getPackageName().matches("dev\\.verbena(\\.spi|\\.guard)?")
                && !type.getName().matches(CONNECTION_LAYER);
        List<JavaClass> users =
                ALL.stream().filter(type -> user.test(type.getName())).toList();
        assertThat(users).isNotEmpty();
        return Stream.concat(
                        users.stream()
                                .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                                .filter(use -> isVerbs.test(use.getTargetClass()))
                                .filter(use -> !use.getTargetClass()
                                                .getPackageName()
                                                .equals("dev.verbena")
                                        || !use.getTargetClass().getModifiers().contains(JavaModifier.PUBLIC))
                                .map(Dependency::getDescription),
                        users.stream()
                                .flatMap(type -> type.getAccessesFromSelf().stream())
                                .filter(use -> isVerbs.test(use.getTargetOwner()))
                                .filter(use -> use.getTarget().resolveMember().stream()
                                        .anyMatch(
                                                member -> !member.getModifiers().contains(JavaModifier.PUBLIC)))
                                .map(JavaAccess::getDescription))
                .toList();
    }

    @Test
    void ofTheVerbsOnlyTheDeviceKnowsOfConnections() {
        noClasses()
                .that()
                .haveNameNotMatching(CONNECTION_LAYER + "|dev\\.verbena\\.Device")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("dev.verbena.internal.connection")
                .check(ALL);
    }

    /** A module's exported package is left out, since it holds both the entry points and the types that the rest use. */
    @ParameterizedTest
    @ValueSource(strings = {"roce", "rdmacore", "cli", "nfs", "iser", "sdp", "ipoib"})
    void theInnerPackagesOfAModuleHaveNoCycle(String module) {
        SlicesRuleDefinition.slices()
                .matching("dev.verbena." + module + ".(*)..")
                .should()
                .beFreeOfCycles()
                .check(ALL);
    }

    @Test
    void theCommandUsesOnlyExportedPackages() {
        noClasses()
                .that()
                .resideInAPackage("dev.verbena.cli..")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(
                        "dev.verbena.(spi|soft|iwarp|roce|rdmacore|testkit)..", "dev.verbena.(nfs|iser|sdp|ipoib).*..")
                .check(ALL);
    }

    /** Timeouts run on Verbena.nanoTime, so that a process that was stopped does not blame its peers. */
    @Test
    void onlyCodeThatJudgesNoPeerUsesTheSystemsClock() {
        noClasses()
                .that()
                .resideOutsideOfPackages("dev.verbena.testkit..", "dev.verbena.release")
                .and()
                .haveNameNotMatching(
                        ".*\\.(spi\\.RunningClock|cli\\.(ping\\.PingClient|file\\.CopyProgress|perf\\.(PerfClient|BandwidthLoad|LatencyLoad))"
                                + "|nfs\\.directory\\.Generations|rdmacore\\.CmEventChannel|sdp\\.(jdk\\.(RoutedSelector|ReadinessPoller|RouteChoice)|stream\\.(SocketClock|Selectable)))")
                .should()
                .callMethodWhere(JavaAccess.Predicates.target(HasName.AndFullName.Predicates.fullNameMatching(
                        "java\\.lang\\.System\\.nanoTime.*|.*\\.(completeOnTimeout|orTimeout|delayedExecutor)\\(.*")))
                .check(ALL);
    }

    /** That is what lets them run in a simulation. */
    @Test
    void theMachinesReadNoClockAndStartNoThread() {
        noClasses()
                .that()
                .resideInAnyPackage(
                        "dev.verbena.iwarp",
                        "dev.verbena.roce..",
                        "dev.verbena.ipoib.(link|wire)",
                        "dev.verbena.nfs.state")
                .should()
                .callMethod(System.class, "nanoTime")
                .orShould()
                .callMethod(System.class, "currentTimeMillis")
                .orShould()
                .callMethodWhere(JavaAccess.Predicates.target(
                        HasName.AndFullName.Predicates.fullNameMatching("java\\.lang\\.Thread\\.(start|sleep|of).*")))
                .check(ALL);
    }
}
