package dev.verbena;

import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Where a peer takes the datagrams for a port, as {@link ConnectionManager#lookUp} finds it. Immutable. */
public final class DatagramService {
    /** The Q_Key that librdmacm gives its datagram queue pairs. Its clients refuse a service that has another. */
    public static final int STANDARD_QUEUE_KEY = 0x0123_4567;

    private final InetSocketAddress address;
    private final int queuePair;
    private final int queueKey;
    private final byte[] privateData;

    /** For providers. */
    public DatagramService(InetSocketAddress address, int queuePair, int queueKey, byte[] privateData) {
        this.address = address;
        this.queuePair = queuePair;
        this.queueKey = queueKey;
        this.privateData = privateData.clone();
    }

    /** Returns what was looked up. */
    public InetSocketAddress address() {
        return address;
    }

    public int queuePair() {
        return queuePair;
    }

    public int queueKey() {
        return queueKey;
    }

    /** Returns what the peer answered with, padded with zeros. */
    public byte[] privateData() {
        return privateData.clone();
    }

    /** Returns where to send, given a handle for the host of {@link #address}. */
    public Destination via(AddressHandle path) {
        return new Destination(path, queuePair, queueKey);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof DatagramService that
                && address.equals(that.address)
                && queuePair == that.queuePair
                && queueKey == that.queueKey
                && Arrays.equals(privateData, that.privateData);
    }

    @Override
    public int hashCode() {
        return Objects.hash(address, queuePair, queueKey, Arrays.hashCode(privateData));
    }

    @Override
    public String toString() {
        return "queue pair " + queuePair + " for " + Addresses.format(address);
    }
}
