/** The port mapper, by which a client learns what a server offers beside TCP before it sends that server a byte. */
@NullMarked
package dev.verbena.sdp.mapper;

import org.jspecify.annotations.NullMarked;
