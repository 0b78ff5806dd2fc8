package dev.verbena.engines.netty;

import dev.verbena.engines.sockets.Report;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.ClassNameFilter;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;
import org.junit.platform.launcher.listeners.TestExecutionSummary;

/** {@code REGEX}: runs those socket classes of Netty's own test suite whose simple names match. */
final class NettySuite extends SummaryGeneratingListener {
    private static final String PACKAGE = "io.netty.testsuite.transport.socket";
    private static final int STACK_FRAMES = 20;

    private long startNanos;
    private Map<String, Long> before = Map.of();

    static void main(String[] args) {
        NettySuite suite = new NettySuite();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(DiscoverySelectors.selectPackage(PACKAGE))
                                .filters(
                                        ClassNameFilter.includeClassNamePatterns(PACKAGE + "\\.(" + args[0] + ')'),
                                        // It dials an address outside this machine.
                                        ClassNameFilter.excludeClassNamePatterns(".*SocketConnectionAttemptTest"))
                                .configurationParameter("junit.jupiter.execution.timeout.default", "120s")
                                .build(),
                        suite);
        TestExecutionSummary summary = suite.getSummary();
        summary.printFailuresTo(new PrintWriter(System.out, true, StandardCharsets.UTF_8), STACK_FRAMES);
        Report.print(Map.of(
                "passed", summary.getTestsSucceededCount(),
                "skipped", summary.getTestsSkippedCount() + summary.getTestsAbortedCount(),
                "failed", summary.getTotalFailureCount()));
        // The suite leaves its event loops running.
        System.exit(summary.getTotalFailureCount() == 0 ? 0 : 1);
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        super.executionStarted(test);
        if (isClass(test)) {
            startNanos = System.nanoTime();
            before = Report.counters();
        }
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        super.executionFinished(test, result);
        if (result.getStatus() == TestExecutionResult.Status.FAILED) {
            IO.println("FAILED " + test.getLegacyReportingName() + ": "
                    + result.getThrowable().orElse(null));
        }
        if (isClass(test)) {
            IO.println("%s: %d ms, %d connections moved, %d left on TCP"
                    .formatted(
                            test.getDisplayName(),
                            (System.nanoTime() - startNanos) / 1_000_000,
                            growth("connections_made"),
                            growth("connections_left_on_tcp")));
        }
    }

    private long growth(String counter) {
        return Report.counters().getOrDefault(counter, 0L) - before.getOrDefault(counter, 0L);
    }

    private static boolean isClass(TestIdentifier test) {
        return test.getSource().orElse(null) instanceof ClassSource;
    }
}
