/** A directory of this machine as a volume, through Linux's system calls. */
@NullMarked
package dev.verbena.nfs.directory;

import org.jspecify.annotations.NullMarked;
