/** Runs the suite without a build tool, on the class path. Not exported. */
@NullMarked
package dev.verbena.testkit.runner;

import org.jspecify.annotations.NullMarked;
