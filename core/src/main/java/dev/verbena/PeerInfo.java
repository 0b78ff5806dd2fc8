package dev.verbena;

import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The far end of a connection, or of a request for one. Immutable. */
public final class PeerInfo {
    private final InetSocketAddress localAddress;
    private final InetSocketAddress address;
    private final byte[] privateData;
    private final int inboundReads;
    private final int outboundReads;

    /** For providers. */
    public PeerInfo(
            InetSocketAddress localAddress,
            InetSocketAddress address,
            byte[] privateData,
            int inboundReads,
            int outboundReads) {
        this.localAddress = localAddress;
        this.address = address;
        this.privateData = privateData.clone();
        this.inboundReads = inboundReads;
        this.outboundReads = outboundReads;
    }

    /** Returns the address of this side. */
    public InetSocketAddress localAddress() {
        return localAddress;
    }

    public InetSocketAddress address() {
        return address;
    }

    /** Returns what the peer sent with its request or acceptance. Some fabrics pad it with zeros. */
    public byte[] privateData() {
        return privateData.clone();
    }

    /** Returns how many of the peer's Reads this side serves at once or, in a request, is asked to. */
    public int inboundReads() {
        return inboundReads;
    }

    /** Returns how many Reads this side may send at once. */
    public int outboundReads() {
        return outboundReads;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof PeerInfo that
                && localAddress.equals(that.localAddress)
                && address.equals(that.address)
                && Arrays.equals(privateData, that.privateData)
                && inboundReads == that.inboundReads
                && outboundReads == that.outboundReads;
    }

    @Override
    public int hashCode() {
        return Objects.hash(localAddress, address, Arrays.hashCode(privateData), inboundReads, outboundReads);
    }

    @Override
    public String toString() {
        return Addresses.format(address);
    }
}
