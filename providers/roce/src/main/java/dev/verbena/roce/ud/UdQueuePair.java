package dev.verbena.roce.ud;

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
import dev.verbena.roce.port.PacketWriter;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.RoceQueuePair;
import dev.verbena.roce.port.TransmitScheduler;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.LocalError;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.IpHeader;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;

/**
 * An Unreliable Datagram (UD) queue pair: one packet with a DETH for each message, and no ACKs. A receive gets a GRH before
 * the payload. Guarded by the worker's lock, which {@link #query} and {@link #setMulticast} take themselves.
 */
public final class UdQueuePair extends RoceQueuePair {
    private final MulticastGroups groups;
    private final Cursor cursor = new Cursor();
    private final ByteBuffer grh = ByteBuffer.allocate(NetworkHeader.BYTES);
    private final MemorySegment grhMemory = MemorySegment.ofBuffer(grh);
    private final boolean reportsLengthErrors;
    private boolean receives;
    private int qKey;
    private int psn;

    public UdQueuePair(PortDevice device, MulticastGroups groups, SoftDomain domain, int number, QueuePairSetup setup) {
        super(device, domain, number, setup);
        this.groups = groups;
        reportsLengthErrors = setup.lengthErrors();
    }

    public int qKey() {
        return qKey;
    }

    @Override
    protected void transmit() {
        shard.transmitScheduler.sendNow(this);
    }

    @Override
    protected boolean send() {
        int budget = TransmitScheduler.BURST_BYTES;
        for (long published = sends().published(); sendsCompleted() < published; ) {
            if (budget <= 0) {
                return true;
            }
            WorkRequest request = sends().at(sendsCompleted());
            LocalError.checkSend(request);
            if (request.length() > device.port.mtu()) {
                String message = "a datagram of " + request.length() + " bytes does not fit the MTU of "
                        + device.port.mtu() + "; send shorter ones";
                fail(new Failure(Reason.MESSAGE_TOO_LONG, message), request, Status.LOCAL_LENGTH_ERROR);
                return false;
            }
            budget -= request.opcode() == Opcode.NOP ? 0 : send(request);
            completeSend(Status.SUCCESS);
        }
        return false;
    }

    private int send(WorkRequest request) {
        boolean immediate = request.opcode() == Opcode.SEND_WITH_IMMEDIATE;
        BthOpcode opcode = immediate ? BthOpcode.UD_SEND_ONLY_WITH_IMMEDIATE : BthOpcode.UD_SEND_ONLY;
        PacketWriter packetWriter =
                shard.packetWriter.putBth(opcode, request.remoteQueuePair(), psn++, (int) request.length());
        // A Q_Key with its top bit set stands for the queue pair's own.
        packetWriter
                .putInt(request.remoteKey() < 0 ? qKey : request.remoteKey())
                .putInt(number());
        if (immediate) {
            packetWriter.putInt(request.immediate());
        }
        if (request.isSolicited()) {
            packetWriter.setSolicitedEvent();
        }
        cursor.seek(request, 0);
        packetWriter.put(cursor, (int) request.length());
        return emit(((AddressHandle) requireNonNull(request.addressHandle())).address);
    }

    @Override
    protected boolean accepts(Packet packet, UdpAddress from) {
        return receives && packet.opcode().kind == BthOpcode.Kind.UD_SEND && packet.qKey() == qKey;
    }

    @Override
    protected void onPacket(Packet packet, Incoming datagram) {
        WorkRequest receive = peekReceive();
        int length = NetworkHeader.BYTES + packet.payloadLength();
        if (receive == null) {
            count(Counter.DROPPED_NO_RECEIVE, 1);
            return;
        }
        if (receive.fault() != Status.SUCCESS) {
            LocalError.checkReceive(requireNonNull(currentReceive()));
        }
        // Anyone can send a datagram, so one that is too long must not end the queue pair.
        if (length > receive.length()) {
            count(Counter.DROPPED_TOO_LONG, 1);
            if (reportsLengthErrors && currentReceive() != null) {
                completeReceive(Opcode.RECEIVE, Status.LOCAL_LENGTH_ERROR, 0, 0, true);
            }
            return;
        }
        // In RoCEv2 the GRH is the IP header, after zeros if that is IPv4's.
        UdpAddress from = datagram.from();
        grhMemory.fill((byte) 0);
        grh.position(NetworkHeader.BYTES - IpHeader.bytes(from, datagram.to()));
        IpHeader.put(grh, from, datagram.to(), IpHeader.UDP, 0, IpHeader.UDP_HEADER_BYTES + datagram.length());
        cursor.seek(requireNonNull(currentReceive()), 0);
        cursor.put(grhMemory, 0, NetworkHeader.BYTES);
        cursor.put(packet.memory(), packet.payloadOffset(), packet.payloadLength());
        receive.setRemoteQueuePair(packet.sourceQpn());
        Opcode opcode = packet.opcode() == BthOpcode.UD_SEND_ONLY ? Opcode.RECEIVE : Opcode.RECEIVE_WITH_IMMEDIATE;
        completeReceive(opcode, Status.SUCCESS, length, packet.immDtOrIeth(), packet.isSolicited());
    }

    @Override
    protected void transition(QueuePairState target, Attributes attributes) throws RdmaException {
        if (target == QueuePairState.READY_TO_RECEIVE) {
            device.port.requireReachable("use a datagram queue pair");
        }
        receives = target == QueuePairState.READY_TO_RECEIVE || target == QueuePairState.READY_TO_SEND;
        qKey = attributes.get(Attribute.QUEUE_KEY).orElse(qKey);
        psn = attributes.get(Attribute.SEND_PSN).orElse(psn);
    }

    @Override
    public Attributes query() {
        return worker().call(() -> !receives
                ? Attributes.none()
                : Attributes.of(Attribute.QUEUE_KEY, qKey)
                        .with(Attribute.SEND_PSN, psn & Packet.MASK_24)
                        .with(Attribute.PATH_MTU, device.port.mtu()));
    }

    @Override
    public void setMulticast(InetAddress group, boolean attached) throws RdmaException {
        worker().lock();
        try {
            if (attached) {
                groups.join(this, group);
            } else {
                groups.leave(this, group);
            }
        } finally {
            worker().unlock();
        }
    }

    @Override
    protected void stopTransport(boolean orderly) {}

    @Override
    protected void onClosed() {
        groups.leaveAll(this);
    }

    @Override
    public void connect(InetSocketAddress peer, ConnectParameters parameters) {
        throw new AssertionError("the core connects only reliable queue pairs");
    }

    /** The destination of a UD Send. */
    public record AddressHandle(UdpAddress address) implements AddressHandleDriver {
        @Override
        public void close() {}
    }
}
