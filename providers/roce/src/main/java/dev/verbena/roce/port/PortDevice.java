package dev.verbena.roce.port;

import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.soft.Counter;
import dev.verbena.soft.SoftDevice;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Network;

/**
 * The part of a RoCE device that its queue pairs and its CM share: the port and the transmit path.
 *
 * <p>Application threads and the network's background thread all run this code. They hold the lock of {@link #worker} while they use
 * anything that belongs to the device, unless a type says otherwise.
 */
public abstract class PortDevice extends SoftDevice {
    /** The most RDMA Reads and atomics in flight on a QP: the limit of both initiator depth and responder resources. */
    public static final int MAX_READ_DEPTH = 128;

    public static final long MAX_MESSAGE = 1L << 31;

    public final RoceSettings settings;
    public final RocePort port;
    public final PacketWriter packetWriter;
    public final TransmitScheduler transmitScheduler;
    public final AdapterConflict adapterConflict;

    protected PortDevice(DeviceInfo info, RoceSettings settings, DeviceOptions options, Events events, Network network)
            throws RdmaException {
        super(info, Counter.Link.PACKETS, options, events, network);
        this.settings = settings;
        port = new RocePort(this);
        packetWriter = new PacketWriter(this);
        transmitScheduler = new TransmitScheduler(firstWorker(), packetWriter);
        adapterConflict = new AdapterConflict(this);
    }

    /** Returns the receiver of the datagrams of all the device's sockets. */
    protected abstract DatagramPort.Receiver receiver();
}
