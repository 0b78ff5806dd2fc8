/** Tests that both software providers run in a simulation. Each has a subclass that names it. Not exported. */
@NullMarked
package dev.verbena.testkit.contract;

import org.jspecify.annotations.NullMarked;
