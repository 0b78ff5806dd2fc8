package dev.verbena.rdmacore.guest;

import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.ProviderSuite;

/** The provider suite on a real libibverbs. Its name keeps it out of a build, which has no device. */
class GuestSuite extends ProviderSuite {
    @Override
    protected Fixture newFixture() {
        return new GuestFixture();
    }
}
