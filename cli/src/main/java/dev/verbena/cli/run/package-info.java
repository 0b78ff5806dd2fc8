/** {@code verbena run}: the checks of its options. */
@NullMarked
package dev.verbena.cli.run;

import org.jspecify.annotations.NullMarked;
