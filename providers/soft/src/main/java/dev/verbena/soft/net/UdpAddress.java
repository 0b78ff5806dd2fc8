package dev.verbena.soft.net;

import dev.verbena.Addresses;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** An address and a port, in a form that can be compared and written to a packet without allocating. Immutable. */
public final class UdpAddress {
    private static final long IPV4_MAPPED = 0xFFFF_0000_0000L;

    private final InetSocketAddress socketAddress;
    private final long high;
    private final long low;
    private final int scope;

    public UdpAddress(InetSocketAddress socketAddress) {
        this.socketAddress = socketAddress;
        ByteBuffer bytes = ByteBuffer.wrap(socketAddress.getAddress().getAddress());
        if (socketAddress.getAddress() instanceof Inet6Address scoped) {
            high = bytes.getLong();
            low = bytes.getLong();
            scope = scoped.getScopeId();
        } else {
            high = 0;
            low = mapped(bytes.getInt());
            scope = 0;
        }
    }

    public UdpAddress(InetAddress host, int port) {
        this(new InetSocketAddress(host, port));
    }

    static long mapped(int ipv4) {
        return IPV4_MAPPED | Integer.toUnsignedLong(ipv4);
    }

    public InetSocketAddress socketAddress() {
        return socketAddress;
    }

    public InetAddress host() {
        return socketAddress.getAddress();
    }

    public int port() {
        return socketAddress.getPort();
    }

    public boolean isIpv6() {
        return host() instanceof Inet6Address;
    }

    /** Returns the first half of the address as IPv6 has it, in which IPv4 is {@code ::ffff:a.b.c.d}. */
    public long high() {
        return high;
    }

    public long low() {
        return low;
    }

    int scope() {
        return scope;
    }

    public boolean hasHostOf(UdpAddress other) {
        return low == other.low && high == other.high;
    }

    /** Returns what to bind. An IPv6 group whose scope is the link needs that link named. */
    InetSocketAddress toBindOn(int link) throws UnknownHostException {
        return isIpv6() && host().isMulticastAddress()
                ? new InetSocketAddress(Inet6Address.getByAddress(null, host().getAddress(), link), port())
                : socketAddress;
    }

    public UdpAddress withPort(int port) {
        return port == port() ? this : new UdpAddress(host(), port);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof UdpAddress that && hasHostOf(that) && port() == that.port();
    }

    @Override
    public int hashCode() {
        return hash(high, low, port());
    }

    static int hash(long high, long low, int port) {
        return (int) ((((high * 31 + low) * 65_537 + port) * 0x9E37_79B9_7F4A_7C15L) >>> Integer.SIZE);
    }

    @Override
    public String toString() {
        return Addresses.format(socketAddress);
    }
}
