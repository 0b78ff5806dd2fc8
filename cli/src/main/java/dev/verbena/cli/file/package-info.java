/** The local side of a copy, for {@code nfs}, {@code iser} and {@code sdp}: sources, targets, permissions and progress. */
@NullMarked
package dev.verbena.cli.file;

import org.jspecify.annotations.NullMarked;
