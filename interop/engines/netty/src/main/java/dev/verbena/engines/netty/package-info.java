/** Programs on Netty. */
@NullMarked
package dev.verbena.engines.netty;

import org.jspecify.annotations.NullMarked;
