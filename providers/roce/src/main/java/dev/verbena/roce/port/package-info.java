/**
 * The device's UDP port and its transmit path, which RC and UD queue pairs and the CM share. {@code TransmitScheduler} picks the
 * next queue pair to send, and {@code PacketWriter} builds its packets.
 */
@NullMarked
package dev.verbena.roce.port;

import org.jspecify.annotations.NullMarked;
