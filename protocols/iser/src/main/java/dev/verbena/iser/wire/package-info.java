/** iSCSI's messages and text, and the two kinds of connection that carry them. */
@NullMarked
package dev.verbena.iser.wire;

import org.jspecify.annotations.NullMarked;
