package dev.verbena.roce.port;

import dev.verbena.Failure;
import dev.verbena.Status;
import dev.verbena.roce.wire.BthToken;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.LocalError;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/**
 * What RC, UC and UD queue pairs share: their place in the {@link TransmitScheduler}, and the counting of their packets. Guarded
 * by the worker's lock; methods that the application calls directly take it themselves.
 */
public abstract class RoceQueuePair extends SoftQueuePair {
    public final PortDevice device;
    public final PortShard shard;
    boolean scheduled;
    boolean ackScheduled;

    /** The {@link BthToken} that the peer requires in each packet. */
    public int sentToken = BthToken.NONE;

    protected RoceQueuePair(PortDevice device, SoftDomain domain, int number, QueuePairSetup setup) {
        super(device, domain, number, setup);
        this.device = device;
        shard = device.shards.get(device.workerOf(number));
    }

    /** Returns whether a packet with this QPN passes the QP's other checks, such as those of its opcode, source and keys. */
    protected abstract boolean accepts(Packet packet, UdpAddress from);

    protected abstract void onPacket(Packet packet, Incoming datagram);

    /** Builds at most one burst of packets. Returns whether more are ready. */
    protected abstract boolean send();

    /** Builds the ACK or NAK that is due, if any. The QP may have ended or been reset since it was scheduled. */
    protected void acknowledge() {}

    public void fail(Failure failure, @Nullable WorkRequest failedRequest, Status status) {
        end(failure, failedRequest, status);
    }

    /** Fails with no request to blame. */
    public final void fail(Failure failure) {
        fail(failure, null, Status.FLUSHED);
    }

    /** Returns false if the packet is misaddressed. */
    public final boolean deliver(Packet packet, Incoming datagram) {
        if (hasEnded() || !accepts(packet, datagram.from())) {
            return false;
        }
        count(Counter.WIRE_PACKETS_IN, 1);
        count(Counter.WIRE_BYTES_IN, packet.length());
        try {
            onPacket(packet, datagram);
        } catch (IllegalStateException | InternalError e) {
            onLocalError(e);
        }
        return true;
    }

    /** Calls {@link #send}, and fails the QP if a request fails or its memory is gone. */
    final boolean sendBurst() {
        try {
            return !hasEnded() && send();
        } catch (IllegalStateException | InternalError e) {
            onLocalError(e);
            return false;
        }
    }

    /** Beside a {@link LocalError}, the JVM throws these for memory that was freed under a grant, and for a mapped file that was cut short. */
    private void onLocalError(Throwable cause) {
        if (cause instanceof LocalError error) {
            fail(error.failure, error.request, error.status);
        } else {
            fail(LocalError.describeMemoryGone(cause));
        }
    }

    /** Finishes the packet that is being built, and returns how many bytes it counts for in a burst. */
    public final int emit(UdpAddress to) {
        if (sentToken != BthToken.NONE) {
            shard.packetWriter.putToken(sentToken);
        }
        int length = shard.packetWriter.finish(to);
        count(Counter.WIRE_PACKETS_OUT, 1);
        count(Counter.WIRE_BYTES_OUT, length);
        return Math.max(length, TransmitScheduler.MIN_PACKET_COST);
    }
}
