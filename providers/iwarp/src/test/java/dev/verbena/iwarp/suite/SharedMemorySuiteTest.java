package dev.verbena.iwarp.suite;

import dev.verbena.DeviceOptions;
import dev.verbena.testkit.fixture.IwarpFixture;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.ProviderSuite;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** The suite at full size with default settings, so in shared memory. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class SharedMemorySuiteTest extends ProviderSuite {
    @Override
    protected Fixture newFixture() {
        return new IwarpFixture(DeviceOptions.of("iwarp"), 1);
    }
}
