/** The NFSv3 client. */
@NullMarked
package dev.verbena.nfs.client;

import org.jspecify.annotations.NullMarked;
