/** Programs on Kafka. */
@NullMarked
package dev.verbena.engines.kafka;

import org.jspecify.annotations.NullMarked;
