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

    /** Returns how many workers the device may have. It never changes. */
    default int workerCount() {
        return 1;
    }

    /** Starts a worker. Called with 0 as the device opens, and at most once with success for each other index. */
    WorkerDriver worker(int index) throws RdmaException;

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

    /** Opens a descriptor for a foreign loop, or says why this device cannot. */
    EventDescriptorDriver openEventDescriptor() throws RdmaException;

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
