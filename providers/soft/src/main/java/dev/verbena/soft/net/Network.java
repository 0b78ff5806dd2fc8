package dev.verbena.soft.net;

import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * All that one device knows of the outside world: sockets, time and chance. No call blocks unless it says so, and the
 * device makes one at a time, except where a method says "any thread".
 */
public interface Network {
    /** Any thread. */
    Scheduler scheduler();

    /** Returns the source of keys. */
    RandomGenerator random();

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
     *
     * @param offload whether the kernel may cut and join trains of datagrams
     */
    DatagramPort bind(InetAddress host, UdpAddress local, boolean offload, DatagramPort.Receiver receiver)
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

    /**
     * Calls the handlers of a bounded number of ready streams, listeners and ports.
     *
     * @return how many
     */
    int dispatch() throws IOException;

    /**
     * A poller has found no work. On a single core this waits up to {@code nanos} for some. Any thread.
     *
     * @param yields whether to offer the core to other threads of the system, which a virtual thread cannot do by itself
     */
    default void idle(long nanos, boolean yields) {}

    /** Returns whether {@link #dispatch} may be called while the background driver waits. Any thread. */
    default boolean dispatchesWhileWaiting() {
        return false;
    }

    /** Starts to drive the device whenever its application does not. */
    void startBackground(String name, Background device);

    /** Has the background driver look again at {@link Background#standbyNanosLeft}. Any thread. */
    void resumeBackground();

    /** Ends the background driver's wait, so that it sees new tasks and timers. Any thread. */
    void summonBackground();

    /** Stops the background driver, waits for it, and frees everything. */
    void close();

    /** The device as its background driver sees it. */
    interface Background {
        /** Returns how much longer a polling application can be left to do the work. */
        long standbyNanosLeft();

        /** Does one turn, and returns how many things happened. */
        int work();

        /** Announces a wait on the network, and returns the nanoseconds until a timer is due. */
        long beginWait();

        void endWait();

        void onCrash(Throwable cause);
    }
}
