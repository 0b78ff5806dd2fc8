/** What the protocols share. It is no API. */
@NullMarked
package dev.verbena.common;

import org.jspecify.annotations.NullMarked;
