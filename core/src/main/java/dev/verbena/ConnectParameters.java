package dev.verbena;

import dev.verbena.internal.Checks;
import java.time.Duration;
import java.util.OptionalLong;
import java.util.function.Consumer;

/** What one side brings to connecting or accepting. Immutable. */
public final class ConnectParameters {
    private static final ConnectParameters DEFAULTS = new ConnectParameters();

    // Set only on a fresh copy, before it is returned.
    private byte[] privateData = {};
    private int inboundReads = 16;
    private int outboundReads = 16;
    private int retries = 7;
    private int notReadyRetries = 7;
    private boolean hasRetries;
    private Duration timeout = Duration.ofSeconds(10);
    private boolean hasTimeout;
    private OptionalLong serviceId = OptionalLong.empty();

    private ConnectParameters() {}

    /** Returns no private data, Read depths of 16, the most retries, and a timeout of 10 seconds. */
    public static ConnectParameters defaults() {
        return DEFAULTS;
    }

    /** Sends some bytes along, up to {@link Limit#CONNECT_PRIVATE_DATA} or {@link Limit#ACCEPT_PRIVATE_DATA}. */
    public ConnectParameters withPrivateData(byte[] data) {
        return with(copy -> copy.privateData = data.clone());
    }

    /**
     * Sets how many Reads and atomics may be in flight. {@link PeerInfo} has what the two sides then agree on.
     *
     * @param inbound how many of the peer's to serve at once
     * @param outbound how many to send at once
     */
    public ConnectParameters withReadDepths(int inbound, int outbound) {
        return with(copy -> {
            copy.inboundReads = Checks.atLeast("the inbound Read depth", inbound, 0);
            copy.outboundReads = Checks.atLeast("the outbound Read depth", outbound, 0);
        });
    }

    /**
     * Sets the retry counts of an InfiniBand transport, from 0 to 7. iWARP has no use for them. Without this call, the
     * software RoCE device sends again for as long as it takes to outlast a pause of 60 s.
     *
     * @param afterTimeout how often a lost packet is sent again
     * @param notReady how often the peer sends again when this side has no receive posted; 7 means for ever
     */
    public ConnectParameters withRetries(int afterTimeout, int notReady) {
        return with(copy -> {
            copy.retries = Checks.between("the retry count", afterTimeout, 0, 7);
            copy.notReadyRetries = Checks.between("the not-ready retry count", notReady, 0, 7);
            copy.hasRetries = true;
        });
    }

    /** Sets how long connecting may take. */
    public ConnectParameters withTimeout(Duration limit) {
        return with(copy -> {
            copy.timeout = WaitStrategy.bounded(Checks.positive("the timeout", limit));
            copy.hasTimeout = true;
        });
    }

    /** Connects to a raw service ID in place of the address's port, with up to {@link Limit#SERVICE_ID_PRIVATE_DATA} bytes of private data. Needs {@link Feature#SERVICE_IDS}. */
    public ConnectParameters withServiceId(long id) {
        return with(copy -> copy.serviceId = OptionalLong.of(id));
    }

    public byte[] privateData() {
        return privateData.clone();
    }

    public int inboundReads() {
        return inboundReads;
    }

    public int outboundReads() {
        return outboundReads;
    }

    public int retries() {
        return retries;
    }

    /** Returns whether the retry counts were set by {@link #withRetries}. */
    public boolean hasRetries() {
        return hasRetries;
    }

    public int notReadyRetries() {
        return notReadyRetries;
    }

    public Duration timeout() {
        return timeout;
    }

    /** Returns whether the timeout was set by {@link #withTimeout}. */
    public boolean hasTimeout() {
        return hasTimeout;
    }

    public OptionalLong serviceId() {
        return serviceId;
    }

    private ConnectParameters with(Consumer<ConnectParameters> change) {
        ConnectParameters copy = new ConnectParameters();
        copy.privateData = privateData;
        copy.inboundReads = inboundReads;
        copy.outboundReads = outboundReads;
        copy.retries = retries;
        copy.notReadyRetries = notReadyRetries;
        copy.hasRetries = hasRetries;
        copy.timeout = timeout;
        copy.hasTimeout = hasTimeout;
        copy.serviceId = serviceId;
        change.accept(copy);
        return copy;
    }

    void check(Capabilities capabilities, Limit privateDataLimit) {
        if (serviceId.isPresent()) {
            capabilities.require(Feature.SERVICE_IDS);
        }
        capabilities.requireWithin(privateDataLimit, privateData.length, "send the rest as the first message");
        capabilities.requireWithin(Limit.READ_DEPTH, Math.max(inboundReads, outboundReads), "lower the Read depths");
    }
}
