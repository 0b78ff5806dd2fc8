/** The initiator's side of logins and sessions. */
@NullMarked
package dev.verbena.iser.client;

import org.jspecify.annotations.NullMarked;
