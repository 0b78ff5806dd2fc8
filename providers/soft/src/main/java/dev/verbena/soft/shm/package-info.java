/** A byte stream through memory that two processes share. */
@NullMarked
package dev.verbena.soft.shm;

import org.jspecify.annotations.NullMarked;
