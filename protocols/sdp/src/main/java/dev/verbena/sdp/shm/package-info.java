/**
 * Sockets between two programs on one host, whose bytes go straight through the rings of a shared memory. No device, worker or SDP message lies on
 * their path. They are to SDP what Linux's SMC-D is to SMC-R.
 */
@NullMarked
package dev.verbena.sdp.shm;

import org.jspecify.annotations.NullMarked;
