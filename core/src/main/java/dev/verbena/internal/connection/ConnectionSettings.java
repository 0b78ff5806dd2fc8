package dev.verbena.internal.connection;

import dev.verbena.Capabilities;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.Isolation;
import dev.verbena.Limit;
import dev.verbena.PeerInfo;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import java.time.Duration;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The values of a {@link ConnectionOptions}, and what follows from them. They are set only on a fresh copy, before it is shared. */
public final class ConnectionSettings implements Cloneable {
    public int receives = 16;
    public int receiveSize = 4096;
    public boolean raw;
    public boolean ownDomain;
    public int maxConnections = 4096;
    public Predicate<? super PeerInfo> filter = _ -> true;
    public ConnectParameters parameters = ConnectParameters.defaults();
    public @Nullable ProtectionDomain domain;

    /** Longer than any provider takes to recover from a pause or a cut link of 60 s. */
    public Duration timeout = Duration.ofMinutes(3);

    public Duration connectRetry = Duration.ZERO;

    /** For a message or a peer, whose absence is no fault. */
    public Duration idleTimeout = Verbena.FOREVER;

    public ConnectionSettings copy() {
        try {
            return (ConnectionSettings) clone();
        } catch (CloneNotSupportedException e) {
            throw new AssertionError(e);
        }
    }

    ProtectionDomain domainOn(Device device) throws RdmaException {
        if (domain == null) {
            return device.defaultDomain();
        }
        if (!domain.device().equals(device)) {
            throw new IllegalArgumentException(domain + " belongs to another device");
        }
        if (domain.isClosed()) {
            throw new IllegalStateException(domain + " is closed");
        }
        return domain;
    }

    Isolation isolation() {
        return ownDomain ? Isolation.ALWAYS : domain == null ? Isolation.IF_NEEDED : Isolation.IF_RESERVED;
    }

    /** Refuses what the device cannot send, before there is a connection. It names the greeting, since the caller never sees that. */
    void check(Device device, Limit privateDataLimit) {
        Capabilities capabilities = device.capabilities();
        if (parameters.serviceId().isPresent()) {
            capabilities.require(Feature.SERVICE_IDS);
        }
        int all = wireParameters(ReadFence.isNeededOn(device) ? RemoteRegion.EMPTY : null)
                .privateData()
                .length;
        int greeting = all - parameters.privateData().length;
        capabilities.requireWithin(
                privateDataLimit,
                all,
                (raw ? "" : "flow control takes " + greeting + " of those, so ")
                        + "send the rest as the first message");
        capabilities.requireWithin(
                Limit.READ_DEPTH,
                Math.max(parameters.inboundReads(), parameters.outboundReads()),
                "lower the Read depths");
    }

    /** Returns the parameters as they go on the wire. */
    public ConnectParameters wireParameters(@Nullable RemoteRegion fenceByte) {
        return raw
                ? parameters
                : parameters.withPrivateData(
                        new ConnectionPrivateData(receives, receiveSize, parameters.privateData(), fenceByte).encode());
    }
}
