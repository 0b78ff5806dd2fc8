package dev.verbena.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Turns the guard on for every device that a test opens, and fails the test on any report. */
final class UnderTheGuard implements BeforeEachCallback, AfterEachCallback {
    private final Logger log = Logger.getLogger("dev.verbena");
    private final List<String> logged = new CopyOnWriteArrayList<>();

    @Override
    public void beforeEach(ExtensionContext context) {
        logged.clear();
        log.setFilter(entry -> logged.add(entry.getMessage()));
        System.setProperty("verbena.guard", "true");
    }

    @Override
    public void afterEach(ExtensionContext context) {
        System.clearProperty("verbena.guard");
        log.setFilter(null);
        assertThat(logged).noneMatch(message -> message.startsWith("guard, "));
    }
}
