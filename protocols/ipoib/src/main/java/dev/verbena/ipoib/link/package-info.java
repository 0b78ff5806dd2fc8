/** One link: its queue pairs, its neighbours and its two directions. One thread at a time uses all of it. */
@NullMarked
package dev.verbena.ipoib.link;

import org.jspecify.annotations.NullMarked;
