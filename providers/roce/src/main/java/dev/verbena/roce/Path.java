package dev.verbena.roce;

import dev.verbena.soft.net.UdpAddress;

/**
 * The far end of a reliable connection.
 *
 * @param mtu the payload of each packet but the last of a message
 */
record Path(UdpAddress address, int queuePair, int mtu) {}
