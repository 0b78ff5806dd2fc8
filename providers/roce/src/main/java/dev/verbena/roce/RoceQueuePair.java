package dev.verbena.roce;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.Counter;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/** What the two kinds of queue pair share: their place on the {@link Rota}, and their way to the wire. */
abstract class RoceQueuePair extends SoftQueuePair {
    final RoceDevice device;
    boolean onRota;

    /** What the peer has asked to find in each packet. */
    int sentToken = Token.NONE;

    RoceQueuePair(RoceDevice device, SoftDomain domain, int number, QueuePairSetup setup) {
        super(device, domain, number, setup);
        this.device = device;
    }

    /** Returns whether a packet with this queue pair's number is really for it. */
    abstract boolean accepts(Packet packet, UdpAddress from);

    abstract void onPacket(Packet packet, Incoming datagram);

    /** Builds packets up to a burst. Returns whether more could follow at once. */
    abstract boolean send();

    abstract void fail(Failure failure, @Nullable WorkRequest culprit, Status status);

    /** Returns false if the packet is misaddressed. */
    final boolean deliver(Packet packet, Incoming datagram) {
        if (hasEnded() || !accepts(packet, datagram.from())) {
            return false;
        }
        count(Counter.WIRE_PACKETS_IN, 1);
        count(Counter.WIRE_BYTES_IN, packet.length());
        try {
            onPacket(packet, datagram);
        } catch (IllegalStateException | InternalError e) {
            onMemoryGone(e);
        }
        return true;
    }

    /** Does as {@link #send}. */
    final boolean takeTurn() {
        try {
            return !hasEnded() && send();
        } catch (IllegalStateException | InternalError e) {
            onMemoryGone(e);
            return false;
        }
    }

    /** The JVM throws these for memory that was freed under its region, and for a mapped file that was cut short. */
    private void onMemoryGone(Throwable cause) {
        fail(
                new Failure(Reason.ACCESS_VIOLATION, "registered memory is gone: " + cause.getMessage()),
                null,
                Status.FLUSHED);
    }

    /** Finishes the packet that is being built, and returns what it costs of a burst. */
    final int emit(UdpAddress to) {
        if (sentToken != Token.NONE) {
            device.emitter.putToken(sentToken);
        }
        int length = device.emitter.finish(to);
        count(Counter.WIRE_PACKETS_OUT, 1);
        count(Counter.WIRE_BYTES_OUT, length);
        return Math.max(length, Rota.LEAST_PACKET_COST);
    }
}
