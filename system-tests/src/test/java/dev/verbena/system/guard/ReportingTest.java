package dev.verbena.system.guard;

import static dev.verbena.GuardReport.Check.BLOCKING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import dev.verbena.GuardReport;
import dev.verbena.Verbena;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Level;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReportingTest extends GuardedTest {
    private final List<GuardReport> heard = new CopyOnWriteArrayList<>();

    private void err(int times) {
        rig.inEventCallback(() -> {
            for (int i = 0; i < times; i++) {
                rig.far.completions().await(Duration.ofNanos(1));
            }
        });
    }

    @Test
    void aReportSaysWhatWhereAndHowToFixIt() {
        err(1);

        assertThat(rig.onlyReport(BLOCKING)
                        .toString()
                        .replaceAll("\\(.*?\\.java:\\d+\\)|\\$\\d+", "")
                        .lines())
                .containsExactly(
                        "guard, blocking: await() can block, and was called inside a callback of the event queue",
                        "  called by thread \"" + Thread.currentThread().getName() + '"',
                        "    at dev.verbena.CompletionQueue.await",
                        "    at dev.verbena.system.guard.ReportingTest.lambda$err",
                        "    at dev.verbena.system.guard.Rig$Action.runUnchecked",
                        "  fix: return from the callback first, or make the call on another thread");
    }

    @Test
    void repeatsAreCountedHeardOnceAndLoggedAtEachPowerOfTen() throws Exception {
        reopen(GuardOptions.defaults().withListener(heard::add));

        err(150);

        assertThat(rig.onlyReport(BLOCKING).count()).isEqualTo(150);
        assertThat(heard).isEqualTo(rig.reports());
        assertThat(rig.log.records)
                .allMatch(entry -> entry.getLevel().equals(Level.WARNING))
                .map(entry ->
                        entry.getMessage().lines().findFirst().orElseThrow().replaceAll(".*event queue", ""))
                .containsExactly("", " (10 times)", " (100 times)");
    }

    @Test
    void aListenerAndALoggerThatThrowStopNeitherEachOtherNorTheProgramNorFlightRecorder(@TempDir Path folder)
            throws Exception {
        reopen(GuardOptions.defaults().withListener(report -> {
            heard.add(report);
            throw new StackOverflowError("a listener that fails");
        }));
        rig.log.throwing = true;
        Path file = folder.resolve("guard.jfr");

        try (Recording recording = new Recording()) {
            recording.start();
            err(10);
            recording.dump(file);
        }

        assertThat(heard).hasSize(1);
        assertThat(rig.log.records).hasSize(2);
        List<RecordedEvent> events = RecordingFile.readAllEvents(file).stream()
                .filter(event -> event.getEventType().getName().equals("dev.verbena.GuardReport"))
                .toList();
        assertThat(events).map(event -> event.getLong("count")).containsExactly(1L, 10L);
        assertThat(events.getLast().getString("check")).isEqualTo("BLOCKING");
        assertThat(events.getLast().getString("report"))
                .isEqualTo(rig.onlyReport(BLOCKING).toString());
    }

    @Test
    void aListenerThatMakesAMistakeOfItsOwnComesToAnEnd() throws Exception {
        Rig.Action wait = () -> rig.far.events().await(Duration.ofNanos(1));
        reopen(GuardOptions.defaults().withListener(_ -> wait.runUnchecked()));

        err(1);

        assertThat(rig.reports()).map(GuardReport::count).containsExactly(1L, 2L);
    }

    @Test
    void theTimeThatReportingTakesIsNotHeldAgainstTheCallback() throws Exception {
        Rig.Action slowly = () -> Thread.sleep(400);
        reopen(GuardOptions.defaults()
                .withStallThreshold(Duration.ofMillis(200))
                .withListener(_ -> slowly.runUnchecked()));

        err(1);

        assertThat(rig.onlyReport(BLOCKING).message()).startsWith("await()");
    }

    @Test
    void theSystemPropertyTurnsTheGuardOn() throws Exception {
        String before = System.getProperty("verbena.guard", "false");
        try {
            for (String value : List.of("true", "", "false")) {
                System.setProperty("verbena.guard", value);
                reopen(DeviceOptions.defaults());
                assertThat(rig.device.guard().isOn()).isEqualTo(!value.equals("false"));
            }
            System.setProperty("verbena.guard", "yes");
            assertThatIllegalArgumentException()
                    .isThrownBy(Verbena::open)
                    .withMessage("setting guard must be true or false, not 'yes'");
        } finally {
            System.setProperty("verbena.guard", before);
        }
    }

    @Test
    void aStallThresholdMustBePositive() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> GuardOptions.defaults().withStallThreshold(Duration.ZERO))
                .withMessageContaining("stall threshold");
    }
}
