/** Small programs that show the API. Start one with {@code examples/run NAME}. */
@NullMarked
package dev.verbena.examples;

import org.jspecify.annotations.NullMarked;
