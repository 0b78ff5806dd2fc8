package dev.verbena.examples.mistakes;

import static dev.verbena.GuardReport.Check.BLOCKING;
import static dev.verbena.GuardReport.Check.MEMORY;
import static dev.verbena.GuardReport.Check.OWNERSHIP;
import static dev.verbena.GuardReport.Check.STALL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.verbena.GuardReport;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import dev.verbena.spi.Provider;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MistakesTest {
    private final Logger log = Logger.getLogger("dev.verbena");

    @BeforeEach
    void silenceTheLog() {
        log.setLevel(Level.OFF);
    }

    @AfterEach
    void restoreTheLog() {
        log.setLevel(null);
    }

    private static GuardReport onlyReport(Twins.Program program, GuardReport.Check check) throws Exception {
        List<GuardReport> reports = Twins.reportsOf(program);
        assertThat(reports).map(GuardReport::check).as("%s", reports).containsExactly(check);
        assertThat(reports.getFirst().toString()).containsPattern("\n    at .*faulty");
        return reports.getFirst();
    }

    @Test
    @DisplayName("F1: a queue pair freed by a thread that does not own it is reported with both threads")
    void wrongThread() throws Exception {
        GuardReport report = onlyReport(WrongThread::faulty, OWNERSHIP);

        assertThat(report.message())
                .matches("the receive queue of queue pair \\d+ was closed by thread \"events\", but thread .* owns it");
        assertThat(report.toString())
                .containsSubsequence("closed by", "Resource.close", "taken by", "ReceiveQueue.receive", "handOver()");
        assertThat(Twins.reportsOf(WrongThread::corrected)).isEmpty();
    }

    @Test
    @DisplayName("F2: a provider built for another SPI version is refused by name")
    void staleProvider() throws Exception {
        assertRefused(StaleProvider::faulty);

        StaleProvider.corrected();
    }

    @Test
    @DisplayName("F2: an installed provider built for another SPI version is refused at load, and hides no other")
    void staleProviderOnTheClassPath(@TempDir Path folder) throws Exception {
        withInstalled(StaleProvider.Stale.class, folder, () -> {
            assertRefused(() -> Verbena.open("backport"));
            assertThat(Verbena.providers())
                    .filteredOn(provider -> provider.name().equals("backport"))
                    .singleElement()
                    .matches(provider -> provider.unavailable().orElseThrow().contains("SPI version 0"));
            Verbena.open("iwarp").close();
        });

        withInstalled(
                StaleProvider.Current.class,
                folder,
                () -> Verbena.open("backport").close());
    }

    private static void assertRefused(Step open) {
        assertThatExceptionOfType(RdmaException.class)
                .isThrownBy(open::run)
                .matches(e -> e.reason() == Reason.DEVICE_UNAVAILABLE)
                .withMessageContainingAll(
                        "provider backport",
                        "StaleProvider$Stale",
                        "built for SPI version 0",
                        "has version " + Provider.SPI_VERSION);
    }

    private static void withInstalled(Class<?> provider, Path folder, Step step) throws IOException {
        Path services = Files.createDirectories(folder.resolve("META-INF/services"));
        Files.writeString(services.resolve(Provider.class.getName()), provider.getName());
        Thread self = Thread.currentThread();
        ClassLoader before = self.getContextClassLoader();
        try (URLClassLoader loader =
                new URLClassLoader(new URL[] {folder.toUri().toURL()}, before)) {
            self.setContextClassLoader(loader);
            step.run();
        } finally {
            self.setContextClassLoader(before);
        }
    }

    @Test
    @DisplayName("F3: a write beyond a buffer is reported with the damaged bytes")
    void overrun() throws Exception {
        GuardReport report = onlyReport(Overrun::faulty, MEMORY);

        assertThat(report.message())
                .startsWith("a region of 64 bytes was written beyond its end, at offsets 64 to 71: found [ff ff");
        assertThat(Twins.reportsOf(Overrun::corrected)).isEmpty();
    }

    @Test
    @DisplayName("F3: a write into a freed buffer is reported with who allocated, posted and freed it")
    void writeAfterFree() throws Exception {
        GuardReport report = onlyReport(WriteAfterFree::faulty, MEMORY);

        assertThat(report.message()).contains("was written after it was closed, at offsets 16 to 23: found [00 00");
        assertThat(report.stacks().keySet()).containsExactly("allocated", "last posted", "freed");
        assertThat(Twins.reportsOf(WriteAfterFree::corrected)).isEmpty();
    }

    @Test
    @DisplayName("F3: a write into a posted buffer is reported with the bytes before and after")
    void reusedWhilePosted() throws Exception {
        GuardReport report = onlyReport(ReusedWhilePosted::faulty, MEMORY);

        assertThat(report.message())
                .endsWith("while it was posted, at offsets 0 to 2: found [74 77 6f] in place of [6f 6e 65]");
        assertThat(Twins.reportsOf(ReusedWhilePosted::corrected)).isEmpty();
    }

    @Test
    @DisplayName("F4: a loop that stays with one queue is reported with the queue that starved, though it yields")
    void greedyLoop() throws Exception {
        // Each sample may find the loop on another of its lines.
        assertThat(Twins.reportsOf(GreedyLoop::faulty)).isNotEmpty().allSatisfy(report -> {
            assertThat(report.check()).isEqualTo(STALL);
            assertThat(report.message()).startsWith("the completion queue of 256 has had work waiting for over 250 ms");
            assertThat(report.stacks().get("held").toString()).contains("GreedyLoop.faulty");
        });
        assertThat(Twins.reportsOf(GreedyLoop::corrected)).isEmpty();
    }

    @Test
    @DisplayName("F5: deregistering memory in a connection's callback is reported with the legal way")
    void closeInCallback() throws Exception {
        GuardReport report = onlyReport(CloseInCallback::faulty, BLOCKING);

        assertThat(report.message())
                .isEqualTo(
                        "close() of region of 4096 bytes can block, and was called inside a callback of the event queue");
        assertThat(report.fix()).isEqualTo("call closeLater() instead");
        assertThat(Twins.reportsOf(CloseInCallback::corrected)).isEmpty();
    }

    private interface Step {
        void run() throws IOException;
    }
}
