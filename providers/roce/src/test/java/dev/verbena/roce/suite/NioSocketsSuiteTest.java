package dev.verbena.roce.suite;

import dev.verbena.DeviceOptions;
import dev.verbena.testkit.fixture.RoceFixture;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.ProviderSuite;
import java.io.IOException;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** The suite on the portable sockets, with Ethernet's MTU. Only Linux has more than one loopback address. */
@EnabledOnOs(OS.LINUX)
class NioSocketsSuiteTest extends ProviderSuite {
    @Override
    protected Fixture newFixture() throws IOException {
        return new RoceFixture(
                DeviceOptions.of("roce").withSetting("soft.sockets", "nio").withSetting("roce.mtu", "1024"), 20);
    }
}
