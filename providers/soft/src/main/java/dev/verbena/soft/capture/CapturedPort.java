package dev.verbena.soft.capture;

import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.Outgoing;
import dev.verbena.soft.net.UdpAddress;
import java.net.InetAddress;
import java.nio.ByteBuffer;

/** A port whose datagrams go to a capture too, each behind the IP and UDP headers that it had as far as is known. */
final class CapturedPort implements DatagramPort {
    private static final int UDP = 17;
    private static final int UDP_HEADER = 8;
    private static final int CHECKSUM_AT = 6;

    private final DatagramPort inner;
    private final CaptureFile file;

    CapturedPort(DatagramPort inner, CaptureFile file) {
        this.inner = inner;
        this.file = file;
        file.claim(flowOf(inner.localAddress()));
    }

    /** Returns a receiver that records what it passes on, unless the sender has recorded it in the same file. */
    static Receiver recording(Receiver receiver, CaptureFile file) {
        return new Receiver() {
            @Override
            public void onDatagram(Incoming datagram) {
                if (!file.writer.hasStopped() && !file.isClaimed(flowOf(datagram.from()))) {
                    byte[] payload = new byte[datagram.length()];
                    datagram.bytes().get(datagram.offset(), payload);
                    record(file, datagram.from(), datagram.to(), datagram.likelyId(), payload);
                }
                receiver.onDatagram(datagram);
            }

            @Override
            public void onPause() {
                receiver.onPause();
            }

            @Override
            public void onPortUnreachable(Incoming datagram) {
                receiver.onPortUnreachable(datagram);
            }

            @Override
            public void onReset(InetAddress peer) {
                receiver.onReset(peer);
            }
        };
    }

    private static Flow flowOf(UdpAddress port) {
        return new Flow(port.socketAddress(), port.socketAddress());
    }

    @Override
    public int send(Outgoing batch) {
        // The IDs are known only afterwards, and a peer that shares the file must not record its answer first.
        synchronized (file.writer) {
            int unsent = inner.send(batch);
            for (int index = 0; index < batch.count() && !file.writer.hasStopped(); index++) {
                record(file, localAddress(), batch.to(index), batch.id(index), batch.copyOf(index));
            }
            return unsent;
        }
    }

    private static void record(CaptureFile file, UdpAddress from, UdpAddress to, int id, byte[] payload) {
        byte[] header = ByteBuffer.allocate(UDP_HEADER)
                .putShort((short) from.port())
                .putShort((short) to.port())
                .putShort((short) (UDP_HEADER + payload.length))
                .array();
        byte[] headers = new Flow(from.socketAddress(), to.socketAddress())
                .headers(UDP, id, header, CHECKSUM_AT, payload, 0, payload.length);
        file.writer.write(headers, payload, 0, payload.length);
    }

    @Override
    public UdpAddress localAddress() {
        return inner.localAddress();
    }

    @Override
    public int receiveRoom() {
        return inner.receiveRoom();
    }

    @Override
    public void close() {
        file.unclaim(flowOf(localAddress()));
        inner.close();
    }
}
