/**
 * Finds out whether the agent can start. Earlier builds lack this package, so the JVM loads it from the agent's jar even if one of those is among the
 * program's modules. A JVM that cannot load its agent aborts.
 */
@NullMarked
package dev.verbena.sdp.premain;

import org.jspecify.annotations.NullMarked;
