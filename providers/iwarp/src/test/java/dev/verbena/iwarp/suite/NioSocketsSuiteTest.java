package dev.verbena.iwarp.suite;

import dev.verbena.DeviceOptions;
import dev.verbena.testkit.fixture.IwarpFixture;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.ProviderSuite;

/** The suite on the portable sockets. */
class NioSocketsSuiteTest extends ProviderSuite {
    @Override
    protected Fixture newFixture() {
        return new IwarpFixture(DeviceOptions.of("iwarp").withSetting("soft.sockets", "nio"), 10);
    }
}
