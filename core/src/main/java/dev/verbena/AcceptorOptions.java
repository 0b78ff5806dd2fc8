package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.internal.Checks;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** How an {@link Acceptor} listens. Immutable. */
public final class AcceptorOptions {
    private static final AcceptorOptions DEFAULTS = new AcceptorOptions(1024, null, OptionalLong.empty(), false, null);

    final @Nullable EventQueue events;

    private final int backlog;
    private final OptionalLong serviceId;
    private final boolean datagrams;
    private final @Nullable Consumer<PlainStream> plainStreams;

    private AcceptorOptions(
            int backlog,
            @Nullable EventQueue events,
            OptionalLong serviceId,
            boolean datagrams,
            @Nullable Consumer<PlainStream> plainStreams) {
        this.plainStreams = plainStreams;
        this.datagrams = datagrams;
        this.backlog = backlog;
        this.events = events;
        this.serviceId = serviceId;
    }

    /** Returns a backlog of 1,024, with requests taken by {@link Acceptor#next}. */
    public static AcceptorOptions defaults() {
        return DEFAULTS;
    }

    /** Sets how many requests may wait for a decision. Any more are rejected. */
    public AcceptorOptions withBacklog(int requests) {
        return new AcceptorOptions(
                Checks.atLeast("the backlog", requests, 1), events, serviceId, datagrams, plainStreams);
    }

    /** Delivers each request as an {@link Event.ConnectRequested}. */
    public AcceptorOptions withEvents(EventQueue queue) {
        return new AcceptorOptions(backlog, requireNonNull(queue), serviceId, datagrams, plainStreams);
    }

    /** Listens on a raw service ID in place of the address's port. Needs {@link Feature#SERVICE_IDS}. */
    public AcceptorOptions withServiceId(long id) {
        return new AcceptorOptions(backlog, events, OptionalLong.of(id), datagrams, plainStreams);
    }

    /**
     * Listens for {@linkplain ConnectionManager#lookUp look-ups} in place of connections. Their ports are apart from those of
     * connections, as UDP's are from TCP's. Needs {@link Feature#DATAGRAMS}.
     */
    public AcceptorOptions forDatagrams() {
        return new AcceptorOptions(backlog, events, serviceId, true, plainStreams);
    }

    /**
     * Hands over the TCP connections whose first bytes are not iWARP's, which are otherwise closed. Needs {@link Feature#PLAIN_STREAMS}.
     *
     * @param taker closes each in the end. It runs on the device's time, and must not block
     */
    public AcceptorOptions withPlainStreams(Consumer<PlainStream> taker) {
        return new AcceptorOptions(backlog, events, serviceId, datagrams, requireNonNull(taker));
    }

    public Optional<Consumer<PlainStream>> plainStreams() {
        return Optional.ofNullable(plainStreams);
    }

    public boolean isForDatagrams() {
        return datagrams;
    }

    public int backlog() {
        return backlog;
    }

    public OptionalLong serviceId() {
        return serviceId;
    }
}
