/** Programs on Spark. */
@NullMarked
package dev.verbena.engines.spark;

import org.jspecify.annotations.NullMarked;
