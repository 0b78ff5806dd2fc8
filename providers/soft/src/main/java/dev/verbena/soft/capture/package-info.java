/** Writes what a software device sends and receives to a pcap file, under IP and TCP headers that it makes up. */
@NullMarked
package dev.verbena.soft.capture;

import org.jspecify.annotations.NullMarked;
