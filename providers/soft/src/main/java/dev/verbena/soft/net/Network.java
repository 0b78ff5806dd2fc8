package dev.verbena.soft.net;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * The sockets of one worker, and its source of chance. No call blocks, and the worker makes one at a time, except where a method says "any
 * thread".
 */
public interface Network extends Poller {
    /** Returns the source of keys. Any thread. */
    RandomGenerator random();

    /** Returns whether this process could use {@link SharedMemory}. It makes no native call. */
    static boolean canShareMemory() {
        return LinuxNetwork.obstacle() == null;
    }

    /** Returns whether all hosts are in this process, and the system knows nothing of their sockets. Any thread. */
    default boolean isSimulated() {
        return false;
    }

    /** Returns whether an address is this machine's. */
    boolean owns(InetAddress address) throws IOException;

    /**
     * Returns the local address that reaches a peer, which must be {@code from} if that is given. Any thread.
     *
     * @throws NoRouteToHostException if there is none. Any other exception says that the system could not be asked
     */
    InetAddress route(@Nullable InetAddress from, InetAddress peer) throws IOException;

    /** Starts to connect, from a free port if that of {@code from} is 0. The stream becomes writable once {@link ByteStream#finishConnect} has an answer. */
    ByteStream connect(InetSocketAddress from, InetSocketAddress peer) throws IOException;

    StreamListener listen(InetSocketAddress local, int backlog) throws IOException;

    /**
     * Opens a UDP port; 0 picks a free one. If {@code local} is a multicast group, the port joins it on the interface of {@code host}, and only
     * receives. Otherwise {@code host} is the address of {@code local}.
     */
    DatagramPort bind(InetAddress host, UdpAddress local, DatagramPort.Options options, DatagramPort.Receiver receiver)
            throws IOException;

    /**
     * Opens a UDP socket, which is connected if there is a {@code peer}. Port 0 picks a free one. Any other is shared with the control
     * sockets of this user's processes, where the system allows that, and each datagram then reaches one of them.
     */
    ControlSocket openControlSocket(
            InetSocketAddress local, @Nullable InetSocketAddress peer, ControlSocket.Handler handler)
            throws IOException;

    /** Any thread. */
    KernelDevices kernelDevices();

    /** Returns the size of the largest IP packet that leaves from a local address. Any thread. */
    int mtu(InetAddress local) throws IOException;

    /** Returns whether streams move bytes straight to and from any native memory. If not, stage everything. */
    boolean gathers();

    /** Returns whether this network and its siblings can bind one UDP port, as a {@link ReusePortGroup}. */
    default boolean sharesPorts() {
        return false;
    }

    /** Returns whether a stream's bytes may go through {@link SharedMemory}. A network that must see them all says no. */
    default boolean sharesMemory() {
        return false;
    }

    /** Opens the network of a further worker of the device, on the same host. Any thread. */
    Network newSibling() throws IOException;

    /** Returns whether {@link #unwrap} would find one. Any thread. */
    default boolean isOrWraps(Class<? extends Network> type) {
        return type.isInstance(this);
    }

    /** Returns this network, or the one of that class which it wraps. Any thread. */
    default <T extends Network> T unwrap(Class<T> type) {
        return type.cast(this);
    }
}
