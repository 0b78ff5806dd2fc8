package dev.verbena.iwarp.contract;

import dev.verbena.testkit.contract.ReplayTests;

class ReplayTest extends ReplayTests {
    ReplayTest() {
        super("iwarp");
    }
}
