/** Which serial number and NAA name each disk has, and the records that make them follow it. */
@NullMarked
package dev.verbena.iser.identity;

import org.jspecify.annotations.NullMarked;
