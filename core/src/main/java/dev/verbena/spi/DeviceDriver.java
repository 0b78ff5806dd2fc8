package dev.verbena.spi;

import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.DeviceInfo;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.RdmaException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.function.Consumer;

/** An open device. Thread-safe. */
public interface DeviceDriver {
    DeviceInfo info();

    Scheduler scheduler();

    DomainDriver createDomain() throws RdmaException;

    CompletionQueueDriver createCompletionQueue(int depth, CompletionQueueDriver.Events events) throws RdmaException;

    /** Returns the local address from which this device reaches {@code peer}. Sends nothing to it. */
    InetAddress resolve(InetSocketAddress peer) throws RdmaException;

    AcceptorDriver listen(InetSocketAddress local, AcceptorOptions options, Consumer<ConnectRequestDriver> requests)
            throws RdmaException;

    /** Starts a look-up, and calls one of the two by the deadline. Called only on a device with {@link Feature#DATAGRAMS}. */
    default void lookUp(
            InetSocketAddress peer,
            ConnectParameters parameters,
            Consumer<DatagramService> found,
            Consumer<Failure> failed) {
        throw new UnsupportedOperationException("datagrams");
    }

    /** Does a bounded amount of the device's work on the calling thread, without blocking. Returns how many sockets and timers were ready. */
    default int progress() {
        return 0;
    }

    /** Called between two calls of {@link #progress} that found no work. It may block for up to {@code nanos}, or until there is work. */
    default void idle(long nanos) {
        Thread.onSpinWait();
    }

    /**
     * Says that a thread sleeps until the device wakes it.
     *
     * @param isPolled whether another thread is calling {@link #progress}, or is likely to soon. That is no promise
     */
    default void beginSleep(boolean isPolled) {}

    /** Undoes one {@link #beginSleep}. */
    default void endSleep() {}

    /** Returns how many bytes this process may register in all. */
    default long pinnableBytes() {
        return Long.MAX_VALUE;
    }

    /** Returns the provider's own counters by name, also after closing. */
    default Map<String, Long> counters() {
        return Map.of();
    }

    /** Called once everything that the device created is closed. */
    void close();

    /** What happens to a device as a whole. */
    interface Events {
        void onPortChanged(boolean active);

        /** The device is gone. The provider also ends each of its queue pairs. */
        void onFailed(Failure failure);
    }
}
