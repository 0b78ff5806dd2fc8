package dev.verbena.roce;

import static java.util.Objects.requireNonNull;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.NetworkHeader;
import dev.verbena.Opcode;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** A datagram queue pair: one packet for each message, with no acknowledgement. */
final class DatagramQueuePair extends RoceQueuePair {
    private final Cursor cursor = new Cursor();
    private final ByteBuffer header = ByteBuffer.allocate(NetworkHeader.BYTES);
    private final MemorySegment headerMemory = MemorySegment.ofBuffer(header);
    private boolean receives;
    private int queueKey;
    private int psn;

    DatagramQueuePair(RoceDevice device, SoftDomain domain, int number, QueuePairSetup setup) {
        super(device, domain, number, setup);
    }

    int queueKey() {
        return queueKey;
    }

    @Override
    protected void transmit() {
        device.rota.run(this);
    }

    @Override
    boolean send() {
        int budget = Rota.BURST_BYTES;
        for (long published = sends().published(); sendsCompleted() < published; ) {
            if (budget <= 0) {
                return true;
            }
            WorkRequest request = sends().at(sendsCompleted());
            if (request.length() > device.port.mtu()) {
                String message = "a datagram of " + request.length() + " bytes does not fit the MTU of "
                        + device.port.mtu() + "; send shorter ones";
                fail(new Failure(Reason.MESSAGE_TOO_LONG, message), request, Status.LOCAL_LENGTH_ERROR);
                return false;
            }
            budget -= send(request);
            completeSend(Status.SUCCESS);
        }
        return false;
    }

    private int send(WorkRequest request) {
        boolean immediate = request.opcode() == Opcode.SEND_WITH_IMMEDIATE;
        Operation operation = immediate ? Operation.DATAGRAM_WITH_IMMEDIATE : Operation.DATAGRAM;
        Emitter emitter = device.emitter.start(operation, request.remoteQueuePair(), psn++, (int) request.length());
        // A Q_Key with its top bit set stands for the queue pair's own.
        emitter.putInt(request.remoteKey() < 0 ? queueKey : request.remoteKey()).putInt(number());
        if (immediate) {
            emitter.putInt(request.immediate());
        }
        if (request.isSolicited()) {
            emitter.solicit();
        }
        cursor.seek(request, 0);
        emitter.put(cursor, (int) request.length());
        return emit(((Handle) requireNonNull(request.addressHandle())).address);
    }

    @Override
    boolean accepts(Packet packet, UdpAddress from) {
        return receives && packet.operation().kind == Operation.Kind.DATAGRAM && packet.queueKey() == queueKey;
    }

    @Override
    void onPacket(Packet packet, Incoming datagram) {
        WorkRequest receive = peekReceive();
        int length = NetworkHeader.BYTES + packet.payloadLength();
        // Anyone can send a datagram, so one that is too long must not end the queue pair.
        if (receive == null || length > receive.length()) {
            count(receive == null ? Counter.DROPPED_NO_RECEIVE : Counter.DROPPED_TOO_LONG, 1);
            return;
        }
        IpHeaders.write(header, datagram);
        cursor.seek(requireNonNull(currentReceive()), 0);
        cursor.put(headerMemory, 0, NetworkHeader.BYTES);
        cursor.put(packet.memory(), packet.payloadOffset(), packet.payloadLength());
        receive.setRemoteQueuePair(packet.sourceQueuePair());
        Opcode opcode = packet.operation() == Operation.DATAGRAM ? Opcode.RECEIVE : Opcode.RECEIVE_WITH_IMMEDIATE;
        completeReceive(opcode, Status.SUCCESS, length, packet.extra(), packet.isSolicited());
    }

    @Override
    protected void transition(QueuePairState target, Attributes attributes) throws RdmaException {
        if (target == QueuePairState.READY_TO_RECEIVE) {
            device.port.requireReachable("use a datagram queue pair");
        }
        receives = target == QueuePairState.READY_TO_RECEIVE || target == QueuePairState.READY_TO_SEND;
        queueKey = attributes.get(Attribute.QUEUE_KEY).orElse(queueKey);
        psn = attributes.get(Attribute.SEND_PSN).orElse(psn);
    }

    @Override
    public Attributes query() {
        device.engine().lock();
        try {
            return !receives
                    ? Attributes.none()
                    : Attributes.of(Attribute.QUEUE_KEY, queueKey)
                            .with(Attribute.SEND_PSN, psn & Packet.MASK_24)
                            .with(Attribute.PATH_MTU, device.port.mtu());
        } finally {
            device.engine().unlock();
        }
    }

    @Override
    public void setMulticast(InetAddress group, boolean attached) throws RdmaException {
        device.engine().lock();
        try {
            if (attached) {
                device.groups.join(this, group);
            } else {
                device.groups.leave(this, group);
            }
        } finally {
            device.engine().unlock();
        }
    }

    @Override
    void fail(Failure failure, @Nullable WorkRequest culprit, Status status) {
        end(failure, culprit, status);
    }

    @Override
    protected void stopTransport(boolean orderly) {}

    @Override
    protected void onClosed() {
        device.groups.leaveAll(this);
    }

    @Override
    public void connect(InetSocketAddress peer, ConnectParameters parameters) {
        throw new AssertionError("the core connects only reliable queue pairs");
    }

    /** Where datagrams go. */
    record Handle(UdpAddress address) implements AddressHandleDriver {
        @Override
        public void close() {}
    }
}
