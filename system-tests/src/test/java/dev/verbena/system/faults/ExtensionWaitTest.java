package dev.verbena.system.faults;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.platform.engine.discovery.DiscoverySelectors.selectMethod;

import dev.verbena.Connection;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/** What JUnit reports of a test that waits outside the simulator. */
class ExtensionWaitTest {
    private static final String LAUNCHED = "samples.launched";

    @ParameterizedTest
    @CsvSource({
        "getsAFuture, CompletableFuture.get",
        "awaitsALatchInATask, CountDownLatch.await",
        "leavesATaskBlocked, CountDownLatch.await",
        "getsAFutureThatNothingCompletes, CompletableFuture.get"
    })
    void theFailureNamesTheWaitAndTheRemedy(String sample, String wait) {
        assertThat(failureOf(sample)).hasMessageContainingAll(wait, "ExtensionWaitTest.java", "Testbed.until");
        assertThat(Thread.currentThread().isInterrupted()).isFalse();
    }

    @Test
    void aTimeoutThatComesFirstIsExplained() {
        assertThat(failureOf("timesOut"))
                .isInstanceOf(TimeoutException.class)
                .hasStackTraceContaining("timed out on the real clock");
    }

    private static Throwable failureOf(String sample) {
        SummaryGeneratingListener listener = new SummaryGeneratingListener();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(selectMethod(Samples.class, sample, Testbed.class, Pair.class))
                                .configurationParameter(LAUNCHED, "true")
                                .build(),
                        listener);
        assertThat(listener.getSummary().getFailures()).hasSize(1);
        return listener.getSummary().getFailures().getFirst().getException();
    }

    /** These fail on purpose, so they run only when launched from above. */
    @WithVerbena
    @EnabledIf("isLaunched")
    static class Samples {
        private final CompletableFuture<Long> length = new CompletableFuture<>();

        static boolean isLaunched(ExtensionContext context) {
            return context.getConfigurationParameter(LAUNCHED).isPresent();
        }

        private void startReceiving(Testbed testbed, Pair<Connection> pair) {
            var _ = testbed.start(
                    "receiver", () -> length.complete(pair.server().receive(MemorySegment.ofArray(new byte[8]))));
        }

        @Test
        void getsAFuture(Testbed testbed, Pair<Connection> pair) throws Exception {
            startReceiving(testbed, pair);
            pair.client().send(MemorySegment.ofArray(new byte[8]));
            length.get();
        }

        @Test
        void getsAFutureThatNothingCompletes(Testbed testbed, Pair<Connection> pair) throws Exception {
            startReceiving(testbed, pair);
            length.get();
        }

        @Test
        void timesOut(Testbed testbed, Pair<Connection> pair) throws Exception {
            startReceiving(testbed, pair);
            length.get(1, MILLISECONDS);
        }

        @Test
        void awaitsALatchInATask(Testbed testbed, Pair<Connection> pair) throws Exception {
            testbed.start("waiter", Samples::awaitForEver).get();
        }

        @Test
        void leavesATaskBlocked(Testbed testbed, Pair<Connection> pair) {
            var _ = testbed.start("waiter", Samples::awaitForEver);
        }

        private static boolean awaitForEver() throws InterruptedException {
            new CountDownLatch(1).await();
            return true;
        }
    }
}
