/** What {@code -javaagent} starts. */
@NullMarked
package dev.verbena.sdp.agent;

import org.jspecify.annotations.NullMarked;
