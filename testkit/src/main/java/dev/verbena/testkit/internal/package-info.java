/** What the simulation and the JUnit extension share. Not exported. */
@NullMarked
package dev.verbena.testkit.internal;

import org.jspecify.annotations.NullMarked;
