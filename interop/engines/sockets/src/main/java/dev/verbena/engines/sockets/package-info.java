/** Echoes on the JDK's sockets, and how all the programs measure and report. */
@NullMarked
package dev.verbena.engines.sockets;

import org.jspecify.annotations.NullMarked;
