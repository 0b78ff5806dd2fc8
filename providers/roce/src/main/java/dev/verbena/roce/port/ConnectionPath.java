package dev.verbena.roce.port;

import dev.verbena.soft.net.UdpAddress;

/**
 * The far end of a reliable connection.
 *
 * @param mtu the payload of each packet but the last of a message
 */
public record ConnectionPath(UdpAddress address, int destQpn, int mtu) {}
