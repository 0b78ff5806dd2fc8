package dev.verbena.testkit.suite;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.util.function.UnaryOperator;

/**
 * What the {@link ProviderSuite} needs to know of one provider and its network. Each test gets a new one, and closes it
 * after the devices.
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

    /** Returns the number by which the long loops and the longest message are divided. */
    default int scaleDown() {
        return 1;
    }

    /** Returns false if the handshake carries no Read depths, as in MPA revision 1, so that each side keeps its own. */
    default boolean negotiatesReadDepths() {
        return true;
    }

    @Override
    void close() throws IOException;
}
