/** The rules that both NFS versions apply to a volume: access, ownership and durability. */
@NullMarked
package dev.verbena.nfs.files;

import org.jspecify.annotations.NullMarked;
