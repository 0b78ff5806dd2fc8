/** The checks behind {@link dev.verbena.Guard}. Not exported. They know the objects that they watch only by name. */
@NullMarked
package dev.verbena.guard;

import org.jspecify.annotations.NullMarked;
