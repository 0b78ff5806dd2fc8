package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteOrder;

/** {@code sockaddr_in} and {@code sockaddr_in6}. */
final class SocketAddresses {
    static final int MAX_BYTES = 28;

    private static final short AF_INET = 2;
    private static final short AF_INET6 = 10;
    private static final int IPV4_BYTES = 16;
    private static final ValueLayout.OfShort PORT = JAVA_SHORT.withOrder(ByteOrder.BIG_ENDIAN);
    private static final ValueLayout.OfInt WORD = JAVA_INT.withOrder(ByteOrder.BIG_ENDIAN);
    private static final ValueLayout.OfLong HALF = JAVA_LONG.withOrder(ByteOrder.BIG_ENDIAN);

    private SocketAddresses() {}

    static int family(InetAddress address) {
        return address instanceof Inet6Address ? AF_INET6 : AF_INET;
    }

    /** Returns the length of what it wrote. */
    static int write(InetSocketAddress address, MemorySegment out) {
        return write(new UdpAddress(address), out, 0);
    }

    static int write(UdpAddress address, MemorySegment out, long at) {
        out.set(JAVA_SHORT, at, (short) family(address.host()));
        out.set(PORT, at + 2, (short) address.port());
        out.set(WORD, at + 4, address.isIpv6() ? 0 : (int) address.low());
        out.set(HALF, at + 8, address.high());
        out.set(HALF, at + 16, address.low());
        out.set(JAVA_INT, at + 24, address.scope());
        return address.isIpv6() ? MAX_BYTES : IPV4_BYTES;
    }

    /** Allocates only for a sender that is not known. */
    static UdpAddress read(MemorySegment in, long at, Senders senders) {
        int port = Short.toUnsignedInt(in.get(PORT, at + 2));
        UdpAddress known = in.get(JAVA_SHORT, at) == AF_INET6
                ? senders.find(in.get(HALF, at + 8), in.get(HALF, at + 16), port)
                : senders.find(0, UdpAddress.mapped(in.get(WORD, at + 4)), port);
        try {
            return known != null ? known : senders.add(new UdpAddress(read(in.asSlice(at))));
        } catch (UnknownHostException lengthIsRight) {
            throw new AssertionError(lengthIsRight);
        }
    }

    static InetSocketAddress read(MemorySegment in) throws UnknownHostException {
        boolean ipv6 = in.get(JAVA_SHORT, 0) == AF_INET6;
        byte[] host = (ipv6 ? in.asSlice(8, 16) : in.asSlice(4, 4)).toArray(JAVA_BYTE);
        int scope = ipv6 ? in.get(JAVA_INT, 24) : 0;
        InetAddress address =
                scope == 0 ? InetAddress.getByAddress(host) : Inet6Address.getByAddress(null, host, scope);
        return new InetSocketAddress(address, Short.toUnsignedInt(in.get(PORT, 2)));
    }
}
