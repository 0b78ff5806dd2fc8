/** What the commands share: global options, output, argument types, and the parts of a server. It uses no other package of this module. */
@NullMarked
package dev.verbena.cli.support;

import org.jspecify.annotations.NullMarked;
