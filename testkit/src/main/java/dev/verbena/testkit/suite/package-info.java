/** The JUnit suite that every provider passes. Start from {@link dev.verbena.testkit.suite.ProviderSuite}. */
@NullMarked
package dev.verbena.testkit.suite;

import org.jspecify.annotations.NullMarked;
