package dev.verbena.roce.suite;

import dev.verbena.DeviceOptions;
import dev.verbena.testkit.fixture.RoceFixture;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.ProviderSuite;
import java.io.IOException;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** The suite on devices whose connections are dealt over several workers. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class WorkersSuiteTest extends ProviderSuite {
    @Override
    protected Fixture newFixture() throws IOException {
        return new RoceFixture(
                DeviceOptions.of("roce").withSetting("soft.sockets", "linux").withSetting("soft.workers", "3"), 8);
    }
}
