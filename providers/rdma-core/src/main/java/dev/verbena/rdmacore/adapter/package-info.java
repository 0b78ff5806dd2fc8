/** Finds adapters and their capabilities, and resolves addresses to paths. It needs no open device, and uses only {@code ffi}. */
@NullMarked
package dev.verbena.rdmacore.adapter;

import org.jspecify.annotations.NullMarked;
