/**
 * The guard for programs under {@code verbena run}. Its mistakes are those of C, and its stacks are the program's own, so it stands apart from the
 * guard of the Java API.
 */
@NullMarked
package dev.verbena.run.guard;

import org.jspecify.annotations.NullMarked;
