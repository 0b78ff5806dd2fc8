package dev.verbena.ipoib.link;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionHandler;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.NetworkHeader;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Status;
import dev.verbena.common.Log;
import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPacket;
import org.jspecify.annotations.Nullable;

/** The link's one UD queue pair. */
final class UdQueuePair implements CompletionHandler {
    static final int SENDS = 512;

    /** Adapters use only this Q_Key for multicast groups and look-ups. */
    static final int Q_KEY = DatagramService.STANDARD_QUEUE_KEY;

    private static final int RECEIVES = 1024;
    private static final int LARGEST = 4096;

    final QueuePair queuePair;
    final int number;
    final ReceiveRing receives;
    private final LinkEngine link;
    private final IpAddress source = new IpAddress();

    UdQueuePair(LinkEngine link) throws RdmaException {
        this.link = link;
        receives = new ReceiveRing(link, RECEIVES, NetworkHeader.BYTES + LARGEST);
        queuePair = link.owned.add(link.domain.createQueuePair(QueuePairOptions.datagram(link.sendCompletions)
                .withReceiveCompletions(receives.completions)
                .withDepths(SENDS, RECEIVES)
                .withSegments(1, 1)
                .withInlineSize(0)
                .withEvents(link.events)));
        number = queuePair.number();
        receives.postAllOn(queuePair.receiveQueue());
        queuePair.modify(QueuePairState.READY_TO_RECEIVE, Attributes.of(Attribute.QUEUE_KEY, Q_KEY));
        queuePair.modify(QueuePairState.READY_TO_SEND, Attributes.of(Attribute.SEND_PSN, 0));
    }

    /** Returns null if the fabric has no way there. */
    @Nullable
    Destination open(IpAddress host, int number) {
        try {
            return new Destination(link.domain.createAddressHandle(host.toInetAddress()), number, Q_KEY);
        } catch (RdmaException e) {
            Log.warn("IPoIB cannot send to " + host + ": " + e.getMessage());
            return null;
        }
    }

    static void close(@Nullable Destination destination) {
        if (destination != null) {
            destination.path().closeLater();
        }
    }

    /** Returns whether one more frame fits, even if it goes to every peer. */
    boolean hasRoom() {
        return queuePair.sendQueue().available() > link.config.peers().size();
    }

    void send(int slot, int length, @Nullable Destination to) {
        if (to == null) {
            link.count(LinkCounter.DROPPED_UNSENT);
            return;
        }
        SendBufferPool buffers = link.sendBuffers;
        long frameLength = (long) IpPacket.FRAME_HEADER + length;
        queuePair.sendQueue().sendTo(buffers.retain(slot), buffers.region, buffers.frameAt(slot), frameLength, to);
    }

    @Override
    public void onDatagram(QueuePair own, long at, Opcode opcode, long length, int immediate, int sender) {
        source.set(NetworkHeader.sourceGidHigh(receives.memory, at), NetworkHeader.sourceGidLow(receives.memory, at));
        try {
            if (!link.config.admits(source)) {
                link.count(LinkCounter.DROPPED_NOT_ADMITTED, isEcho(sender) ? 0 : 1);
            } else if (!isEcho(sender)) {
                link.receive.take(
                        receives.memory, at + NetworkHeader.BYTES, (int) length - NetworkHeader.BYTES, source, sender);
            }
        } finally {
            receives.post(at);
        }
    }

    /** A group's datagrams come back to their sender. */
    private boolean isEcho(int sender) {
        return sender == number && source.equals(link.config.gid());
    }

    /** A receive fails only with its queue pair, which the next tick finds. */
    @Override
    public void onCompletion(QueuePair own, long at, Opcode opcode, Status status, long length, int immediate) {}
}
