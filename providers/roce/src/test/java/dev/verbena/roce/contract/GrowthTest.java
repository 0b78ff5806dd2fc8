package dev.verbena.roce.contract;

import dev.verbena.testkit.contract.GrowthTests;

class GrowthTest extends GrowthTests {
    GrowthTest() {
        super("roce");
    }
}
