/** The target's side of logins and sessions. */
@NullMarked
package dev.verbena.iser.server;

import org.jspecify.annotations.NullMarked;
