package dev.verbena;

import static java.util.Objects.requireNonNull;

import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * A property of a queue pair, for {@link QueuePair#modify} and {@link QueuePair#query}.
 *
 * @param <T> the type of its value
 */
public final class Attribute<T> {
    private static final int MAX_24_BITS = 0xFFFFFF;

    /** The Q_Key that incoming datagrams must carry. */
    public static final Attribute<Integer> QUEUE_KEY = number("QUEUE_KEY", Integer.MIN_VALUE, Integer.MAX_VALUE);

    /** The peer's address. The port counts only where the fabric has one. */
    public static final Attribute<InetSocketAddress> PEER_ADDRESS = new Attribute<>(
            "PEER_ADDRESS", InetSocketAddress.class::cast, "a resolved address", a -> !a.isUnresolved());

    /** The number of the peer's queue pair. */
    public static final Attribute<Integer> PEER_QUEUE_PAIR = number("PEER_QUEUE_PAIR", 0, MAX_24_BITS);

    /** The most payload bytes in one packet. */
    public static final Attribute<Integer> PATH_MTU = new Attribute<>(
            "PATH_MTU",
            Integer.class::cast,
            "256, 512, 1024, 2048 or 4096",
            mtu -> mtu >= 256 && mtu <= 4096 && Integer.bitCount(mtu) == 1);

    /** The first packet sequence number to expect. */
    public static final Attribute<Integer> RECEIVE_PSN = number("RECEIVE_PSN", 0, MAX_24_BITS);

    /** The first packet sequence number to send. */
    public static final Attribute<Integer> SEND_PSN = number("SEND_PSN", 0, MAX_24_BITS);

    /** How many of the peer's Reads and atomics are served at once: IRD, or responder resources. */
    public static final Attribute<Integer> INBOUND_READS = number("INBOUND_READS", 0, Integer.MAX_VALUE);

    /** How many Reads and atomics are sent at once: ORD, or initiator depth. */
    public static final Attribute<Integer> OUTBOUND_READS = number("OUTBOUND_READS", 0, Integer.MAX_VALUE);

    /** How long a peer is told to wait when no receive is posted. The device rounds it up. */
    public static final Attribute<Duration> NOT_READY_DELAY = duration("NOT_READY_DELAY");

    /**
     * How long to wait for an acknowledgement before sending again. The device rounds it up. With {@link Verbena#FOREVER}, which is verbs'
     * timeout 0, the peer is never given up.
     */
    public static final Attribute<Duration> ACK_TIMEOUT = duration("ACK_TIMEOUT");

    /** How often to send again after a timeout. */
    public static final Attribute<Integer> RETRIES = number("RETRIES", 0, 7);

    /** How often to send again to a peer that has no receive posted. 7 means for ever. */
    public static final Attribute<Integer> NOT_READY_RETRIES = number("NOT_READY_RETRIES", 0, 7);

    /**
     * What the peer of a connected queue pair may ask for, whatever its grants allow: {@code qp_access_flags}. All rights by default, and
     * after {@link QueuePairState#RESET}. Needs {@link Feature#RESPONDER_CONTROLS}.
     */
    public static final Attribute<Set<Access>> REMOTE_ACCESS =
            new Attribute<>("REMOTE_ACCESS", Attribute::copyOfRights, "a set of rights", _ -> true);

    private final String name;
    private final Function<Object, T> cast;
    private final String range;
    private final Predicate<T> valid;

    private Attribute(String name, Function<Object, T> cast, String range, Predicate<T> valid) {
        this.name = name;
        this.cast = cast;
        this.range = range;
        this.valid = valid;
    }

    private static Attribute<Integer> number(String name, int least, int most) {
        return new Attribute<>(
                name, Integer.class::cast, "from " + least + " to " + most, n -> n >= least && n <= most);
    }

    private static Attribute<Duration> duration(String name) {
        return new Attribute<>(name, Duration.class::cast, "positive", Duration::isPositive);
    }

    private static Set<Access> copyOfRights(Object value) {
        Set<Access> rights = EnumSet.noneOf(Access.class);
        ((Set<?>) value).forEach(right -> rights.add((Access) right));
        return Collections.unmodifiableSet(rights);
    }

    T checked(Object value) {
        T typed = cast.apply(requireNonNull(value));
        if (!valid.test(typed)) {
            throw new IllegalArgumentException(name + " must be " + range + ", not " + value);
        }
        return typed;
    }

    @Override
    public String toString() {
        return name;
    }
}
