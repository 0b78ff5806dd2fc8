package dev.verbena.ipoib.link;

import dev.verbena.Event;
import dev.verbena.ipoib.wire.Ip;

/** How a frame reaches all who listen to a group. */
interface Medium extends AutoCloseable {
    void send(int slot, int length, Ip group);

    /** Hears that the host has joined a group, or left it. */
    default void onMembership(Ip group, boolean isMember) {}

    default void onEvent(Event event) {}

    default void onTick() {}

    @Override
    void close();
}
