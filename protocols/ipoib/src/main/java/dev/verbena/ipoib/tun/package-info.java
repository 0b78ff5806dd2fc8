/** Linux's TUN device. */
@NullMarked
package dev.verbena.ipoib.tun;

import org.jspecify.annotations.NullMarked;
