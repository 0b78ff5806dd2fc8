package dev.verbena;

import java.net.InetAddress;
import java.net.InetSocketAddress;

/** How a peer is reached: through which device, and from which local address. */
public record Route(DeviceInfo device, InetAddress localAddress, InetSocketAddress peer) {}
