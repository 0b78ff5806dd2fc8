package dev.verbena.roce.suite;

import dev.verbena.DeviceOptions;
import dev.verbena.testkit.fixture.RoceFixture;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.ProviderSuite;
import java.io.IOException;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** The suite at full size, on Linux's system calls with segmentation offload. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class LinuxSocketsSuiteTest extends ProviderSuite {
    @Override
    protected Fixture newFixture() throws IOException {
        return new RoceFixture(DeviceOptions.of("roce").withSetting("soft.sockets", "linux"), 1);
    }
}
