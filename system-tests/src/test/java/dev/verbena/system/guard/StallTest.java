package dev.verbena.system.guard;

import static dev.verbena.GuardReport.Check.STALL;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.GuardOptions;
import dev.verbena.GuardReport;
import dev.verbena.RemoteRegion;
import java.io.BufferedReader;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The guard's own thread at work. The core's tests count its ticks one by one. */
class StallTest extends GuardedTest {
    private static final GuardOptions IMPATIENT = GuardOptions.defaults().withStallThreshold(Duration.ofMillis(50));

    private void computeUntilReported() {
        long start = System.nanoTime();
        while (rig.reports().isEmpty() && System.nanoTime() - start < Rig.PATIENCE.toNanos()) {
            Thread.onSpinWait();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLongCallbackIsReportedWithItsStackAndTheQueueThatWaits(boolean virtual) throws Exception {
        reopen(IMPATIENT);
        rig.complete();
        rig.complete();
        FutureTask<Void> poller = new FutureTask<>(
                () -> {
                    rig.near.completions().poll(Rig.IGNORE, 1);
                    rig.inEventCallback(this::computeUntilReported);
                },
                null);

        (virtual ? Thread.ofVirtual() : Thread.ofPlatform())
                .name("poller")
                .start(poller)
                .join();

        poller.get();
        GuardReport report = rig.onlyReport(STALL);
        assertThat(report.message())
                .isEqualTo(
                        "one poll of the event queue has held thread \"poller\" for over 50 ms, and work is waiting in the completion queue of 128");
        assertThat(report.toString()).contains("computeUntilReported");
    }

    @Test
    void aQueueThatIsPassedOverIsReported() throws Exception {
        reopen(GuardOptions.defaults().withStallThreshold(Duration.ofMillis(200)));
        RemoteRegion remote = rig.remote(1);
        rig.far.sends().writeInline(0, MemorySegment.NULL, 0, 0, remote, 0);
        rig.far.sends().flush();

        while (rig.reports().isEmpty()) {
            rig.near.sends().writeInline(0, MemorySegment.NULL, 0, 0, remote, 0);
            rig.near.sends().flush();
            rig.near.take(1);
        }

        assertThat(rig.onlyReport(STALL).message())
                .startsWith("the completion queue of 128 has had work waiting for over 200 ms, while thread");
    }

    @Test
    @EnabledOnOs({OS.LINUX, OS.MAC})
    void aProcessThatIsSuspendedInsideACallbackHasNotStalled() throws Exception {
        Process child = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:TieredStopAtLevel=1",
                        "--enable-native-access=ALL-UNNAMED",
                        "--class-path",
                        System.getProperty("java.class.path"),
                        Suspended.class.getName())
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        try (BufferedReader output = child.inputReader(UTF_8)) {
            assertThat(output.readLine()).isEqualTo("inside");
            signal("STOP", child);
            // The suspension is the input of this test, and no wait for a result.
            Thread.sleep(Suspended.THRESHOLD.plusMillis(200));
            signal("CONT", child);

            assertThat(output.readLine()).isEqualTo("reports after the suspension: 0");
            assertThat(output.readLine()).isEqualTo("reports after running on: STALL");
        } finally {
            child.destroyForcibly();
        }
    }

    private static void signal(String name, Process process) throws Exception {
        assertThat(new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid())
                        .start()
                        .waitFor())
                .isZero();
    }

    /** Computes in one callback: through a suspension, a few ticks more, and then until that is a stall. */
    static final class Suspended {
        static final Duration THRESHOLD = Duration.ofMillis(600);

        private Suspended() {}

        static void main() throws IOException {
            try (Rig rig = Rig.guarded(GuardOptions.defaults().withStallThreshold(THRESHOLD))) {
                rig.inEventCallback(() -> {
                    long now = System.nanoTime();
                    System.out.println("inside");
                    for (long before = now; (now = System.nanoTime()) - before < THRESHOLD.toNanos(); before = now) {
                        Thread.onSpinWait();
                    }
                    while (System.nanoTime() - now < 50_000_000) {
                        Thread.onSpinWait();
                    }
                    System.out.println(
                            "reports after the suspension: " + rig.reports().size());
                    while (rig.reports().isEmpty()) {
                        Thread.onSpinWait();
                    }
                    System.out.println("reports after running on: "
                            + rig.reports().getFirst().check());
                });
            }
        }
    }
}
