package dev.verbena.iwarp.contract;

import dev.verbena.testkit.contract.GrowthTests;

class GrowthTest extends GrowthTests {
    GrowthTest() {
        super("iwarp");
    }
}
