package dev.verbena.system.guard;

import static dev.verbena.GuardReport.Check.BLOCKING;
import static dev.verbena.GuardReport.Check.LEAK;
import static dev.verbena.GuardReport.Check.OWNERSHIP;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.CompletionQueue;
import dev.verbena.Guard;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

/** How a library tells the guard about its own objects and calls. */
class ExemptTest extends GuardedTest {
    private void pollFromTwoThreads(CompletionQueue completions) throws Exception {
        completions.poll(Rig.IGNORE, 1);
        FutureTask<Integer> other = new FutureTask<>(() -> completions.poll(Rig.IGNORE, 1));
        Thread.startVirtualThread(other);
        other.get();
    }

    @Test
    void onlyTheNamedChecksOfWhatIsCreatedInsideAreSkipped() throws Exception {
        Guard guard = rig.device.guard();
        pollFromTwoThreads(guard.exempt(Set.of(OWNERSHIP), () -> rig.device.createCompletionQueue(1)));
        assertThat(rig.reports()).isEmpty();

        pollFromTwoThreads(guard.exempt(Set.of(LEAK), () -> rig.device.createCompletionQueue(2)));
        rig.onlyReport(OWNERSHIP);

        rig.device.close();
        assertThat(rig.reports())
                .filteredOn(report -> report.check() == LEAK)
                .anyMatch(report -> report.message().endsWith("completion queue of 1"))
                .noneMatch(report -> report.message().endsWith("completion queue of 2"));
    }

    @Test
    void aLibrarysBlockingCallIsOneReport() throws Exception {
        Guard guard = rig.device.guard();
        guard.checkMayBlock("fetch()", "use fetchLater()");

        rig.inCompletionCallback(() -> {
            guard.checkMayBlock("fetch()", "use fetchLater()");
            guard.exempt(Set.of(BLOCKING), () -> rig.far.completions().await(Duration.ofNanos(1)));
        });

        assertThat(rig.onlyReport(BLOCKING).toString()).contains("fetch() can block", "use fetchLater()");
    }

    @Test
    void aResourceStandsForTheObjectThatItIsNamedAfter() throws Exception {
        Guard guard = rig.device.guard();
        guard.setLeakName(guard.exempt(Set.of(LEAK), () -> rig.domain.allocate(11)), "the cache");
        guard.setLeakName(rig.domain.allocate(12), null);

        rig.device.close();

        assertThat(rig.reports())
                .filteredOn(report -> report.message().matches(".*(the cache|region of 1[12] bytes)"))
                .singleElement()
                .matches(report -> report.message().endsWith("the cache"))
                .matches(report -> Rig.caller(report, "created").startsWith("aResourceStands"));
    }
}
