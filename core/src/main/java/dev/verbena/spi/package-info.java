/**
 * What a provider implements. Applications need nothing here.
 *
 * <p>The core checks every argument, state and capability, keeps memory alive while work refers to it, and closes
 * objects in a safe order, once each. A provider only moves data. It may call back from any thread, with its own locks
 * held: the callbacks never block and never call the provider.
 */
@NullMarked
package dev.verbena.spi;

import org.jspecify.annotations.NullMarked;
