package dev.verbena.system.faults;

import static dev.verbena.system.faults.Messages.noise;
import static dev.verbena.system.faults.Messages.roundTrip;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.abort;
import static org.junit.platform.engine.discovery.DiscoverySelectors.selectMethod;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.GuardReport.Check;
import dev.verbena.Opcode;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.QueuePairEnd;
import dev.verbena.testkit.Seeds;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ForkJoinPool;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.opentest4j.TestAbortedException;

/** Runs sample tests under the extension, and looks at what JUnit makes of them. */
class ExtensionTest {
    private static final String LAUNCHED = "samples.launched";

    @ParameterizedTest
    @ValueSource(
            strings = {
                "connections",
                "connectionsOnSockets",
                "queuePairs",
                "queuePairsOnSockets",
                "expectedLeak",
                "faultsInAFactory",
                "queuesOwnedByAThreadThatLivesOn",
                "connectsThatFail",
                "leakWithoutGuard",
                "taskLeftWaiting",
                "taskLeftWaitingOnSockets",
                "faultsThatWouldKeepAPairFromConnecting",
                "endsInAPartition"
            })
    void passes(String sample) {
        TestExecutionResult result = run(sample);
        assertThat(result.getThrowable()).isEmpty();
        assertThat(result.getStatus()).isEqualTo(TestExecutionResult.Status.SUCCESSFUL);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "leak|guard, leak: still open when the device closed: region of 99 bytes",
                "leak|Samples.leak(ExtensionTest.java",
                "leakOnSockets|guard, leak",
                "leakOnAThirdHost|still open when the device closed: completion queue of 3",
                "twoOverruns|a region of 16 bytes was written beyond its end",
                "twoOverruns|a region of 8 bytes was written beyond its end",
                "foreignThread|guard, ownership",
                "expectsWhatDoesNotCome|expected a guard report of kind STALL, but none came",
                "expectsAnotherLeak|region of 99 bytes",
                "taskFailsUnseen|task helper failed: java.io.IOException: out of sight",
                "badFaults|bad fault 'loss=much'",
                "badSetting|bad setting 'iwarp.crc'",
                "unknownProvider|provider 'warp' is not installed",
                "wrongPair|ask for a Pair<Connection> or a Pair<QueuePairEnd>"
            })
    void fails(String sample, String message) {
        TestExecutionResult result = run(sample);
        assertThat(result.getStatus()).isEqualTo(TestExecutionResult.Status.FAILED);
        assertThat(result.getThrowable().orElseThrow()).hasMessageContaining(message);
    }

    @Test
    void aSkippedTestStaysSkipped() {
        assertThat(run("skipped").getStatus()).isEqualTo(TestExecutionResult.Status.ABORTED);
    }

    @Test
    void aFailureNamesASeedThatReplaysIt() {
        Throwable first = failureWithSeed(null);
        String hint = first.getSuppressed()[0].getMessage();
        assertThat(hint).matches("failed with seed (\\d+); replay it with -Dverbena.seed=\\1");
        assertThat(failureWithSeed(hint.substring(hint.indexOf('=') + 1))).hasMessage(first.getMessage());

        Throwable other = failureWithSeed("5");
        assertThat(other.getMessage()).isNotEqualTo(first.getMessage());
        assertThat(other.getSuppressed()[0]).hasMessageEndingWith("-Dverbena.seed=5");
    }

    @Test
    void seedsNameAnErrorAndLetASkipThrough() {
        assertThatThrownBy(() -> Seeds.forEach(1, _ -> {
                    throw new StackOverflowError();
                }))
                .hasMessageStartingWith("failed with seed");
        assertThatThrownBy(() -> Seeds.forEach(1, _ -> abort())).isInstanceOf(TestAbortedException.class);
    }

    @Test
    void aGuardReportNamesTheSeedToo() {
        assertThat(run("leak").getThrowable().orElseThrow()).hasStackTraceContaining("replay it with -Dverbena.seed=");
    }

    private static Throwable failureWithSeed(String seed) {
        return Properties.with(
                "verbena.seed", seed, () -> run("showsItsDigest").getThrowable().orElseThrow());
    }

    private static TestExecutionResult run(String sample) {
        Method method = Arrays.stream(Samples.class.getDeclaredMethods())
                .filter(candidate -> candidate.getName().equals(sample))
                .findFirst()
                .orElseThrow();
        List<TestExecutionResult> results = new ArrayList<>();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(selectMethod(Samples.class, method))
                                .configurationParameter(LAUNCHED, "true")
                                .build(),
                        new TestExecutionListener() {
                            @Override
                            public void executionFinished(TestIdentifier test, TestExecutionResult result) {
                                if (test.isTest()) {
                                    results.add(result);
                                }
                            }
                        });
        assertThat(results).hasSize(1);
        return results.getFirst();
    }

    /** Many of these fail on purpose, so they run only when launched from above. */
    @WithVerbena
    @EnabledIf("isLaunched")
    @SuppressWarnings("JUnitMethodInvoked") // Several are one body under another annotation.
    static class Samples {
        private Testbed testbed;

        static boolean isLaunched(ExtensionContext context) {
            return context.getConfigurationParameter(LAUNCHED).isPresent();
        }

        @BeforeEach
        void keep(Testbed given) {
            testbed = given;
        }

        @Test
        void connections(Pair<Connection> pair, Pair<Connection> again) throws RdmaException {
            roundTrip(pair);
            assertThat(again).isSameAs(pair);
            assertThat(testbed.simulation().openSockets()).isEqualTo(2);
            assertThat(testbed.client().guard().isOn()).isTrue();
        }

        @Test
        @WithVerbena(provider = "iwarp", simulated = false)
        void connectionsOnSockets(Pair<Connection> pair) throws RdmaException {
            roundTrip(pair);
            assertThat(pair.client().peer().address().getAddress().isLoopbackAddress())
                    .isTrue();
            assertThatIllegalStateException().isThrownBy(testbed::simulation);
        }

        @Test
        void queuePairs(Pair<QueuePairEnd> pair) throws RdmaException {
            var receives = pair.server().queuePair().receiveQueue();
            receives.receive(1, pair.server().allocate(64), 0, 64);
            receives.receive(2, pair.server().allocate(64), 0, 64);
            receives.flush();
            pair.client().queuePair().sendQueue().sendInline(3, noise(8), 0, 8);
            pair.client().queuePair().sendQueue().flush();
            List<Object> seen = new ArrayList<>();
            pair.server().completions().await(Duration.ofMinutes(1));
            pair.server()
                    .completions()
                    .poll((_, id, opcode, status, length, _) -> seen.addAll(List.of(id, opcode, status, length)), 8);
            assertThat(seen).containsExactly(1L, Opcode.RECEIVE, Status.SUCCESS, 8L);
        }

        @Test
        @WithVerbena(simulated = false)
        void queuePairsOnSockets(Pair<QueuePairEnd> pair) throws RdmaException {
            queuePairs(pair);
        }

        @Test
        void leak() throws RdmaException {
            testbed.client().defaultDomain().allocate(99);
        }

        @Test
        @WithVerbena(simulated = false)
        void leakOnSockets() throws RdmaException {
            leak();
        }

        @Test
        @WithVerbena(guard = false)
        void leakWithoutGuard() throws RdmaException {
            leak();
        }

        @Test
        void expectedLeak() throws RdmaException {
            testbed.expectReport(Check.LEAK, "99 bytes");
            leak();
        }

        @Test
        void expectsAnotherLeak() throws RdmaException {
            testbed.expectReport(Check.LEAK, "completion queue");
            testbed.server().createCompletionQueue(1);
            leak();
        }

        @Test
        void expectsWhatDoesNotCome() {
            testbed.expectReport(Check.STALL);
        }

        @Test
        void foreignThread(Pair<QueuePairEnd> pair) throws Exception {
            pair.client().completions().poll((_, _, _, _, _, _) -> {}, 1);
            testbed.start("intruder", () -> pair.client().completions().poll((_, _, _, _, _, _) -> {}, 1))
                    .get();
        }

        @Test
        void taskLeftWaiting(Pair<Connection> pair) {
            assertThat(testbed.start("waiter", () -> pair.server().receive(noise(1))))
                    .isNotDone();
        }

        @Test
        @WithVerbena(simulated = false)
        void taskLeftWaitingOnSockets(Pair<Connection> pair) {
            taskLeftWaiting(pair);
        }

        @Test
        void taskFailsUnseen() {
            var _ = testbed.start("helper", () -> {
                throw new IOException("out of sight");
            });
        }

        @Test
        @WithVerbena(faults = "reset=100%")
        void faultsThatWouldKeepAPairFromConnecting(Pair<Connection> pair) {
            Messages.assertFails(() -> roundTrip(pair), Reason.CONNECTION_LOST, "reset");
        }

        @Test
        void endsInAPartition(Pair<Connection> pair) throws RdmaException {
            testbed.partition();
            pair.client().send(noise(1));
            Messages.assertFails(() -> pair.server().receive(noise(1)), Reason.CONNECTION_LOST, "timed out");
        }

        @Test
        @WithVerbena(faults = "delay=0..9ms")
        void showsItsDigest(Pair<Connection> pair) throws RdmaException {
            roundTrip(pair);
            throw new IllegalStateException(testbed.simulation().digest());
        }

        @Test
        @SuppressWarnings("restricted")
        void twoOverruns(Pair<QueuePairEnd> pair) throws RdmaException {
            pair.client().allocate(8).segment().reinterpret(9).fill((byte) 1);
            pair.client().allocate(16).segment().reinterpret(17).fill((byte) 1);
        }

        @Test
        void connectsThatFail() {
            testbed.partition();
            assertThatIOException()
                    .isThrownBy(
                            () -> testbed.connect(ConnectionOptions.defaults().withTimeout(Duration.ofSeconds(2))));
            testbed.heal();
            testbed.setFaults("fail=5");
            assertThatIOException().isThrownBy(() -> testbed.connectQueuePairs(options -> options));
        }

        @Test
        void leakOnAThirdHost() throws RdmaException {
            testbed.simulation().addHost("192.0.2.3").open("iwarp").createCompletionQueue(3);
        }

        @Test
        void queuesOwnedByAThreadThatLivesOn(Pair<QueuePairEnd> pair) throws InterruptedException {
            CountDownLatch polled = new CountDownLatch(1);
            ForkJoinPool.commonPool().execute(() -> {
                pair.client().completions().poll((_, _, _, _, _, _) -> {}, 1);
                polled.countDown();
            });
            polled.await();
        }

        @TestFactory
        @WithVerbena(faults = "reset=100%")
        DynamicTest faultsInAFactory(Pair<Connection> pair) {
            return DynamicTest.dynamicTest("reset", () -> faultsThatWouldKeepAPairFromConnecting(pair));
        }

        @Test
        void skipped() {
            testbed.expectReport(Check.LEAK);
            abort();
        }

        @Test
        @WithVerbena(faults = "loss=much")
        void badFaults() {}

        @Test
        @WithVerbena(settings = "iwarp.crc")
        void badSetting() {}

        @Test
        @WithVerbena(provider = "warp")
        void unknownProvider() {}

        @Test
        void wrongPair(Pair<String> pair) {}
    }
}
