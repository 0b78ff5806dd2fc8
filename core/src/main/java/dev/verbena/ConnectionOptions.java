package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.internal.Checks;
import dev.verbena.internal.connection.ConnectionSettings;
import java.time.Duration;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** How a {@link Connection} is set up. Immutable. The two ends may differ in all but {@link #raw}. */
public final class ConnectionOptions {
    private static final int MAX_RECEIVES = 4096;
    private static final int MAX_RECEIVE_SIZE = 1 << 30;
    private static final ConnectionOptions DEFAULTS = new ConnectionOptions(new ConnectionSettings());

    final ConnectionSettings settings;

    private ConnectionOptions(ConnectionSettings settings) {
        this.settings = settings;
    }

    /** Returns flow control, 16 receives of 4 KiB, no deadline for receiving or accepting, and one of 3 minutes for the other calls. */
    public static ConnectionOptions defaults() {
        return DEFAULTS;
    }

    /**
     * Sets how many receive buffers are kept posted (at most 4,096), and their size in bytes (at most 1 GiB). With flow
     * control a longer message travels in fragments; in raw mode the size is the longest message, in both directions.
     */
    public ConnectionOptions withReceives(int count, int size) {
        return with(copy -> {
            copy.receives = Checks.between("the number of receives", count, 1, MAX_RECEIVES);
            copy.receiveSize = Checks.between("the receive size", size, 1, MAX_RECEIVE_SIZE);
        });
    }

    /**
     * Makes each message one plain Send, with no header and no flow control, as a peer written in C expects. The two
     * programs must then see to it that neither sends more than the other has receives for.
     */
    public ConnectionOptions raw() {
        return with(copy -> copy.raw = true);
    }

    /** Sets how long any call may wait, {@code receive} and {@code accept} included, unless it is given a timeout of its own. */
    public ConnectionOptions withTimeout(Duration limit) {
        return with(copy -> {
            copy.timeout = Checks.positive("the timeout", limit);
            copy.idleTimeout = limit;
        });
    }

    /**
     * Has {@code connect} try again for this long while the server is away: nothing listens, nothing answers, or the connection breaks
     * before it is up. The pause between tries doubles from 10 ms to 1 s. A rejection is an answer, and is not tried again.
     */
    public ConnectionOptions withConnectRetry(Duration limit) {
        return with(copy -> copy.connectRetry = Checks.positive("the time to retry", limit));
    }

    /** Sets the private data, Read depths and deadline for connecting. Flow control takes 12 bytes of private data. */
    public ConnectionOptions withParameters(ConnectParameters connectParameters) {
        return with(copy -> copy.parameters = requireNonNull(connectParameters));
    }

    /**
     * Puts connections in this domain, and not in the {@linkplain Device#defaultDomain default} one. On an adapter, a connection gets
     * {@linkplain #withOwnDomain its own} instead while this one holds a grant that must not admit it.
     */
    public ConnectionOptions withDomain(ProtectionDomain protectionDomain) {
        return with(copy -> copy.domain = requireNonNull(protectionDomain));
    }

    /**
     * Gives each connection a protection domain of its own, in which no adapter refuses {@link Connection#share}. It can still use the
     * regions of the domain that it would have been in, but its peer cannot use the grants of their {@link Region#share}.
     */
    public ConnectionOptions withOwnDomain() {
        return with(copy -> copy.ownDomain = true);
    }

    /** Sets how many connections {@link Listener#serve} keeps at once; 4,096 by default. Any more are rejected. */
    public ConnectionOptions withMaxConnections(int count) {
        return with(copy -> copy.maxConnections = Checks.atLeast("the number of connections", count, 1));
    }

    /**
     * Has a listener reject each peer that fails a test, such as one of its address, before anything is allocated for it.
     * The test runs on the accepting thread.
     */
    public ConnectionOptions withFilter(Predicate<? super PeerInfo> admits) {
        return with(copy -> copy.filter = requireNonNull(admits));
    }

    private ConnectionOptions with(Consumer<ConnectionSettings> change) {
        ConnectionSettings copy = settings.copy();
        change.accept(copy);
        return new ConnectionOptions(copy);
    }
}
