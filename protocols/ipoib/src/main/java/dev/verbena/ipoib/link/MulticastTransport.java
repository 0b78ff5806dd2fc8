package dev.verbena.ipoib.link;

import dev.verbena.Event;
import dev.verbena.ipoib.wire.IpAddress;

/** Delivers a broadcast or multicast frame to the members of its group. */
interface MulticastTransport extends AutoCloseable {
    void send(int slot, int length, IpAddress group);

    /** Called when the host has joined a group, or left it. */
    default void onMembership(IpAddress group, boolean isMember) {}

    default void onEvent(Event event) {}

    default void onTick() {}

    @Override
    void close();
}
