/** The Java side of the conversations that {@code interop/run} holds with Linux. */
@NullMarked
package dev.verbena.interop;

import org.jspecify.annotations.NullMarked;
