package dev.verbena.iwarp.suite;

import dev.verbena.DeviceOptions;
import dev.verbena.testkit.fixture.IwarpFixture;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.ProviderSuite;

/** The suite on the oldest wire: MPA revision 1 with CRC, and nothing of RFC 7306. */
class Revision1SuiteTest extends ProviderSuite {
    @Override
    protected Fixture newFixture() {
        DeviceOptions options = DeviceOptions.of("iwarp")
                .withSetting("iwarp.crc", "true")
                .withSetting("iwarp.extensions", "false")
                .withSetting("iwarp.mpaRevision", "1");
        return new IwarpFixture(options, 10);
    }
}
