package dev.verbena.roce.contract;

import dev.verbena.testkit.contract.ReplayTests;

class ReplayTest extends ReplayTests {
    ReplayTest() {
        super("roce");
    }
}
