package dev.verbena.roce.port;

import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.soft.Counter;
import dev.verbena.soft.LockedTask;
import dev.verbena.soft.SoftDevice;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.ReusePortGroup;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * The part of a RoCE device that its queue pairs and its CM share: the port, and each worker's shard of it.
 *
 * <p>Application threads and the workers' background threads all run this code. They hold a worker's lock while they use its
 * shard or its queue pairs, and the first worker's for what belongs to the device, unless a type says otherwise.
 */
public abstract class PortDevice extends SoftDevice {
    /** The most RDMA Reads and atomics in flight on a QP: the limit of both initiator depth and responder resources. */
    public static final int MAX_READ_DEPTH = 128;

    public static final long MAX_MESSAGE = 1L << 31;

    public final RoceSettings settings;
    public final RocePort port;
    public final AdapterConflict adapterConflict;

    /** By the index of their workers. Complete once the device is open. */
    protected final List<PortShard> shards = new ArrayList<>();

    protected PortDevice(DeviceInfo info, RoceSettings settings, DeviceOptions options, Events events, Network network)
            throws RdmaException {
        super(info, Counter.Link.PACKETS, options, events, network);
        this.settings = settings;
        port = new RocePort(this);
        adapterConflict = new AdapterConflict(this);
    }

    public final PortShard firstShard() {
        return shards.getFirst();
    }

    /**
     * Has each worker in turn read its socket, and then tells {@code then} whether all were emptied. By then, each packet that was read has
     * been submitted to its worker. The first worker comes last, so that this also holds for the MADs which it passes on.
     */
    public final void drainSockets(Consumer<Boolean> then) {
        drainSockets(shards.size() - 1, true, then);
    }

    private void drainSockets(int index, boolean emptied, Consumer<Boolean> then) {
        if (index < 0) {
            then.accept(emptied);
        } else {
            SoftWorker worker = shards.get(index).worker;
            worker.submit(new LockedTask(() -> drainSockets(index - 1, worker.drainSockets() && emptied, then)));
        }
    }

    /** Returns the receiver of the datagrams of all a shard's sockets. */
    protected abstract DatagramPort.Receiver receiver(PortShard shard);

    /** Returns a group that steers each packet to the socket whose key is the index of its worker. */
    protected abstract ReusePortGroup newSocketGroup();
}
