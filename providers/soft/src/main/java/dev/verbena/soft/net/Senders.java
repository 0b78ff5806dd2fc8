package dev.verbena.soft.net;

import org.jspecify.annotations.Nullable;

/** The addresses that a port has lately heard from, so that a further datagram from one allocates nothing. */
final class Senders {
    private static final int SIZE = 1024;
    private static final int WAYS = 4;

    private final @Nullable UdpAddress[] known = new UdpAddress[SIZE];
    private int evictions;

    @Nullable
    UdpAddress find(long high, long low, int port) {
        int hash = UdpAddress.hash(high, low, port);
        for (int way = 0; way < WAYS; way++) {
            UdpAddress address = known[(hash + way) & (SIZE - 1)];
            if (address != null && address.low() == low && address.high() == high && address.port() == port) {
                return address;
            }
        }
        return null;
    }

    UdpAddress add(UdpAddress address) {
        known[(address.hashCode() + (evictions++ & (WAYS - 1))) & (SIZE - 1)] = address;
        return address;
    }
}
