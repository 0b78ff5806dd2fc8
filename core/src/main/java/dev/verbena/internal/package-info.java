/** Stateless helpers for both layers of the core. Not exported. */
@NullMarked
package dev.verbena.internal;

import org.jspecify.annotations.NullMarked;
