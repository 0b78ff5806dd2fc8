package dev.verbena.roce.contract;

import dev.verbena.testkit.contract.UnseenWaitTests;

class UnseenWaitTest extends UnseenWaitTests {
    UnseenWaitTest() {
        super("roce");
    }
}
