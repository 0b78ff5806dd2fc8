/** What {@code -javaagent} installs. */
@NullMarked
package dev.verbena.sdp.agent;

import org.jspecify.annotations.NullMarked;
