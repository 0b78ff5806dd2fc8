package dev.verbena.ipoib.wire;

import dev.verbena.Addresses;
import java.lang.foreign.MemorySegment;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * An address of either version, or a GID. IPv4 is mapped into {@code ::ffff:0:0/96}.
 *
 * <p>The data path refills one of its own for each packet, so as not to allocate. Whoever keeps an address keeps a {@link #copy}.
 */
public final class IpAddress {
    private static final long MAPPED = 0xFFFFL << 32;

    long high;
    long low;

    public IpAddress() {}

    public IpAddress(long high, long low) {
        set(high, low);
    }

    public static IpAddress of(InetAddress address) {
        return new IpAddress().read(MemorySegment.ofArray(address.getAddress()), 0, address instanceof Inet6Address);
    }

    public IpAddress set(long first, long second) {
        high = first;
        low = second;
        return this;
    }

    public IpAddress read(MemorySegment bytes, long at, boolean ipv6) {
        return ipv6
                ? set(bytes.get(IpPacket.LONG, at), bytes.get(IpPacket.LONG, at + Long.BYTES))
                : set(0, MAPPED | Integer.toUnsignedLong(bytes.get(IpPacket.INT, at)));
    }

    public IpAddress copy() {
        return new IpAddress(high, low);
    }

    public boolean isIpv6() {
        return high != 0 || (low >>> 32) != 0xFFFF;
    }

    public boolean isMulticast() {
        return isIpv6() ? (high >>> 56) == 0xFF : ((int) low >>> 28) == 0xE;
    }

    public boolean isUnspecified() {
        return high == 0 && (low == 0 || low == MAPPED);
    }

    /** Returns 4 bytes or 16. */
    public byte[] toBytes() {
        return isIpv6()
                ? ByteBuffer.allocate(16).putLong(high).putLong(low).array()
                : ByteBuffer.allocate(4).putInt((int) low).array();
    }

    public InetAddress toInetAddress() {
        try {
            return InetAddress.getByAddress(toBytes());
        } catch (UnknownHostException lengthIsRight) {
            throw new AssertionError(lengthIsRight);
        }
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof IpAddress that && high == that.high && low == that.low;
    }

    @Override
    public int hashCode() {
        return Long.hashCode(31 * high + low);
    }

    @Override
    public String toString() {
        return Addresses.format(toInetAddress());
    }
}
