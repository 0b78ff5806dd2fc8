package dev.verbena.soft.capture;

import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.IpHeader;
import dev.verbena.soft.net.Outgoing;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.soft.net.WrappedPort;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** A port whose datagrams go to a capture too, each behind the IP and UDP headers that it had as far as is known. */
final class CapturedPort extends WrappedPort {
    private static final int CHECKSUM_AT = 6;

    private final CaptureFile file;

    /** From the multicast group that this is bound to, if any, to the device. Each member worker's port gets a copy, and one records it. */
    private final @Nullable Flow group;

    private boolean hasClaimedGroup;

    CapturedPort(Receiver receiver, CaptureFile file, @Nullable Flow group) {
        super(receiver);
        this.file = file;
        this.group = group;
    }

    @Override
    public void onDatagram(Incoming datagram) {
        // Asked each time, since the port that has the claim may close.
        hasClaimedGroup = hasClaimedGroup || (group != null && file.claimed.add(group));
        if ((group == null || hasClaimedGroup)
                && !file.writer.hasStopped()
                && !file.senders.contains(datagram.from())) {
            byte[] payload = new byte[datagram.length()];
            datagram.bytes().get(datagram.offset(), payload);
            record(datagram.from(), datagram.to(), datagram.likelyId(), payload);
        }
        receiver.onDatagram(datagram);
    }

    @Override
    public int send(Outgoing batch) {
        // The IDs are known only afterwards, and a peer that shares the file must not record its answer first.
        synchronized (file.writer) {
            int unsent = inner().send(batch);
            for (int index = 0; index < batch.count() && !file.writer.hasStopped(); index++) {
                record(localAddress(), batch.to(index), batch.id(index), batch.copyOf(index));
            }
            return unsent;
        }
    }

    private void record(UdpAddress from, UdpAddress to, int id, byte[] payload) {
        byte[] header = ByteBuffer.allocate(IpHeader.UDP_HEADER_BYTES)
                .putShort((short) from.port())
                .putShort((short) to.port())
                .putShort((short) (IpHeader.UDP_HEADER_BYTES + payload.length))
                .array();
        byte[] headers = new Flow(from, to).headers(IpHeader.UDP, id, header, CHECKSUM_AT, payload, 0, payload.length);
        file.writer.write(headers, payload, 0, payload.length);
    }

    @Override
    public void close() {
        file.senders.remove(localAddress());
        if (hasClaimedGroup) {
            file.claimed.remove(group);
        }
        inner().close();
    }
}
