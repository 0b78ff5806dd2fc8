package dev.verbena.iwarp.contract;

import dev.verbena.testkit.contract.UnseenWaitTests;

class UnseenWaitTest extends UnseenWaitTests {
    UnseenWaitTest() {
        super("iwarp");
    }
}
