/**
 * For tests of programs that use Verbena. {@link dev.verbena.testkit.WithVerbena} hands a JUnit test a connected pair,
 * {@link dev.verbena.testkit.Simulation} is a network with a virtual clock, and
 * {@link dev.verbena.testkit.Seeds} runs a scenario under many seeds.
 */
@NullMarked
package dev.verbena.testkit;

import org.jspecify.annotations.NullMarked;
