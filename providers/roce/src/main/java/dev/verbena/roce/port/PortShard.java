package dev.verbena.roce.port;

import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.net.DatagramPort;
import org.jspecify.annotations.Nullable;

/** One worker's part of the port: its UDP socket and its transmit path. Guarded by that worker's lock. */
public final class PortShard {
    public final SoftWorker worker;
    public final PacketWriter packetWriter;
    public final TransmitScheduler transmitScheduler;

    /** Opened by {@link RocePort}. */
    @Nullable
    DatagramPort socket;

    public PortShard(RocePort port, SoftWorker worker) {
        this.worker = worker;
        packetWriter = new PacketWriter(port, this);
        transmitScheduler = new TransmitScheduler(worker, packetWriter);
    }

    public void close() {
        if (socket != null) {
            socket.close();
        }
        packetWriter.close();
    }
}
