package dev.verbena.testkit.sim;

import java.net.InetSocketAddress;

/** A datagram on its way, with the ID of its IPv4 header. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Datagram(InetSocketAddress from, int id, byte[] bytes) {}
