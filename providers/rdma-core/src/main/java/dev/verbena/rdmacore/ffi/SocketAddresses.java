package dev.verbena.rdmacore.ffi;

import static dev.verbena.rdmacore.ffi.Constants.AF_INET;
import static dev.verbena.rdmacore.ffi.Constants.AF_INET6;

import dev.verbena.rdmacore.ffi.CmStructs.SockaddrIn;
import dev.verbena.rdmacore.ffi.CmStructs.SockaddrIn6;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.Inet6Address;
import java.net.InetSocketAddress;

/** {@code sockaddr_in} and {@code sockaddr_in6}. */
public final class SocketAddresses {
    private SocketAddresses() {}

    /** Returns the address of a new one. */
    public static long allocate(Arena arena, InetSocketAddress address) {
        long out = Downcalls.allocate(arena, SockaddrIn6.BYTES);
        write(address, out);
        return out;
    }

    /** {@code out} has room for either kind. */
    public static void write(InetSocketAddress address, long out) {
        StructMember.MEMORY.asSlice(out, SockaddrIn6.BYTES).fill((byte) 0);
        boolean ipv6 = address.getAddress() instanceof Inet6Address;
        SockaddrIn.FAMILY.set(out, ipv6 ? AF_INET6 : AF_INET);
        SockaddrIn.PORT.set(out, Short.reverseBytes((short) address.getPort()));
        (ipv6 ? SockaddrIn6.ADDRESS : SockaddrIn.ADDRESS)
                .in(out)
                .copyFrom(MemorySegment.ofArray(address.getAddress().getAddress()));
        if (address.getAddress() instanceof Inet6Address scoped) {
            SockaddrIn6.SCOPE.set(out, scoped.getScopeId());
        }
    }

    public static boolean isIp(long in) {
        return SockaddrIn.FAMILY.get(in) == AF_INET || SockaddrIn.FAMILY.get(in) == AF_INET6;
    }

    public static InetSocketAddress read(long in) {
        boolean ipv6 = SockaddrIn.FAMILY.get(in) == AF_INET6;
        return new InetSocketAddress(
                Gid.read((ipv6 ? SockaddrIn6.ADDRESS : SockaddrIn.ADDRESS).in(in)),
                Short.toUnsignedInt(Short.reverseBytes((short) SockaddrIn.PORT.get(in))));
    }
}
