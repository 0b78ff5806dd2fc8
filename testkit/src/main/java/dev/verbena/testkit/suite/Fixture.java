package dev.verbena.testkit.suite;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.util.Set;
import java.util.function.UnaryOperator;

/**
 * What the {@link ProviderSuite} needs to know of one provider and its network. Each test gets a new one, and closes it
 * after the devices.
 *
 * <p>Where the machine cannot meet a test's need, {@link #relayTo}, {@link #requireMemory}, {@link #requireMappedFiles} and
 * {@link #listenAddress} for IPv6 may {@linkplain org.junit.jupiter.api.Assumptions#abort(String) abort} the test with the reason.
 */
public interface Fixture extends AutoCloseable {
    /**
     * Opens the device that connects. The suite has at most one open for each family.
     *
     * @param suiteOptions to be applied to the device's options last; it turns the guard on
     */
    Device openClient(StandardProtocolFamily family, UnaryOperator<DeviceOptions> suiteOptions) throws IOException;

    /** Opens the device that listens, as {@link #openClient} does. */
    Device openServer(StandardProtocolFamily family, UnaryOperator<DeviceOptions> suiteOptions) throws IOException;

    /** Returns where the server listens, with port 0. */
    InetSocketAddress listenAddress(StandardProtocolFamily family);

    /** Returns an address that tells the IPv4 client that nothing listens there. */
    InetSocketAddress refusingPeer() throws IOException;

    /** Returns an address to which the IPv4 client has no route, so that it fails without sending a packet. */
    InetSocketAddress unroutablePeer() throws IOException;

    /** Returns an address that never answers the IPv4 client. */
    InetSocketAddress silentPeer() throws IOException;

    /** Returns a way from the IPv4 client to {@code server} that can be stalled. It closes with this fixture. */
    Relay relayTo(InetSocketAddress server) throws IOException;

    /** Called before a test takes this many bytes for regions or queues, if that can be more than 256 MiB. */
    default void requireMemory(long bytes) {}

    /** Called before a test maps this many bytes of sparse files in the temporary folder. An adapter pins them all. */
    default void requireMappedFiles(long bytes) {}

    /** Returns the number by which the long loops and the longest message are divided. */
    default int scaleDown() {
        return 1;
    }

    /** Returns false if the handshake carries no Read depths, as in MPA revision 1, so that each side keeps its own. */
    default boolean negotiatesReadDepths() {
        return true;
    }

    /** Returns what a driver beneath the provider does otherwise, and the provider cannot mend. */
    default Set<Quirk> quirks() {
        return Set.of();
    }

    @Override
    void close() throws IOException;

    /** For each, the suite asserts what happens instead. */
    enum Quirk {
        /** An acceptor serves as many Reads as its peer wants to send, even if it offered fewer. */
        RAISES_INBOUND_READS,
        /** An acceptor serves as many Reads as the device can, whatever it offered. */
        IGNORES_INBOUND_READS,
        /** A Read that is being served goes on after its grant is revoked, although the device claims otherwise. */
        FINISHES_REVOKED_READS,
        /** A request for a solicited event is answered at any completion. */
        NOTIFIES_OF_ANY_COMPLETION,
        /** A shared receive that a message had begun to fill is lost when its queue pair ends. */
        LOSES_ABANDONED_RECEIVES,
        /** A grant can be only at its memory's own address. */
        REFUSES_CHOSEN_ADDRESSES
    }
}
