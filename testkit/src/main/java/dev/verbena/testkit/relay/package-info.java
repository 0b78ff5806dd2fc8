/** Relays for the fixtures of Verbena's own providers. */
@NullMarked
package dev.verbena.testkit.relay;

import org.jspecify.annotations.NullMarked;
