/** What implements {@link dev.verbena.Connection} and {@link dev.verbena.Listener}, on the public verbs alone. Not exported. */
@NullMarked
package dev.verbena.internal.connection;

import org.jspecify.annotations.NullMarked;
