package dev.verbena.roce.port;

import dev.verbena.soft.net.UdpAddress;

/**
 * The remote end of an RC or UC connection.
 *
 * @param mtu the path MTU: the payload of each packet but the last of a message
 */
public record ConnectionPath(UdpAddress address, int destQpn, int mtu) {}
