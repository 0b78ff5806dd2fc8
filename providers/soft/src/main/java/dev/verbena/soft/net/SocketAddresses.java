package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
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

    private SocketAddresses() {}

    static int family(InetAddress address) {
        return address instanceof Inet6Address ? AF_INET6 : AF_INET;
    }

    /** Returns the length of what it wrote. */
    static int write(InetSocketAddress address, MemorySegment out) {
        byte[] host = address.getAddress().getAddress();
        out.fill((byte) 0);
        out.set(JAVA_SHORT, 0, (short) family(address.getAddress()));
        out.set(PORT, 2, (short) address.getPort());
        if (address.getAddress() instanceof Inet6Address scoped) {
            MemorySegment.copy(host, 0, out, JAVA_BYTE, 8, host.length);
            out.set(JAVA_INT, 24, scoped.getScopeId());
            return MAX_BYTES;
        }
        MemorySegment.copy(host, 0, out, JAVA_BYTE, 4, host.length);
        return IPV4_BYTES;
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
