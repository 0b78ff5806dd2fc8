/** The network as a software device sees it, and its two real forms: portable NIO, and Linux system calls. */
@NullMarked
package dev.verbena.soft.net;

import org.jspecify.annotations.NullMarked;
