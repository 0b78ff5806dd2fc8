package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.PeerInfo;
import dev.verbena.rdmacore.ffi.CmStructs.ConnParam;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmEvent;
import dev.verbena.rdmacore.ffi.CmStructs.UdParam;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;

/** An event of the connection manager, from when the program gets it until it is acknowledged. Its private data follows the structure. */
final class CmEvent extends IbvObject {
    static final int BYTES = 512;

    /** The ID that cannot be destroyed meanwhile. For a request that is the listener. */
    private final CmId source;

    CmEvent(long address, CmId source, CmId subject, PendingEvent event) throws Refusal {
        super(source.context, address);
        this.source = source;
        // Its ID reports it.
        createdAt = null;
        RdmaCmEvent.ID.set(address, subject.address);
        RdmaCmEvent.LISTEN_ID.set(address, subject.equals(source) ? 0 : source.address);
        RdmaCmEvent.EVENT.set(address, event.type());
        RdmaCmEvent.STATUS.set(address, event.status());
        event.parameters().writeTo(address);
    }

    /** Both kinds of parameters start with the private data. */
    static void setPrivateData(long event, byte[] data) {
        if (data.length > 0) {
            MemorySegment.copy(data, 0, MEMORY, JAVA_BYTE, event + RdmaCmEvent.BYTES, data.length);
            ConnParam.PRIVATE_DATA.set(RdmaCmEvent.CONN.address(event), event + RdmaCmEvent.BYTES);
            ConnParam.PRIVATE_DATA_LEN.set(RdmaCmEvent.CONN.address(event), data.length);
        }
    }

    /** The Read depths are this side's, so that a program can accept with what it was asked. */
    static void setPeer(long event, PeerInfo peer, Attributes more) {
        long param = RdmaCmEvent.CONN.address(event);
        setPrivateData(event, peer.privateData());
        ConnParam.RESPONDER_RESOURCES.set(param, peer.inboundReads());
        ConnParam.INITIATOR_DEPTH.set(param, peer.outboundReads());
        ConnParam.RETRY_COUNT.set(param, more.get(Attribute.RETRIES).orElse(0));
        ConnParam.RNR_RETRY_COUNT.set(
                param, more.get(Attribute.NOT_READY_RETRIES).orElse(0));
        ConnParam.QP_NUM.set(param, more.get(Attribute.PEER_QUEUE_PAIR).orElse(0));
    }

    static void setDestination(long event, InetAddress host, int queuePair, int queueKey) {
        long param = RdmaCmEvent.UD.address(event);
        AhAttributes.fill(UdParam.AH_ATTR.address(param), host);
        UdParam.QP_NUM.set(param, queuePair);
        UdParam.QKEY.set(param, queueKey);
    }

    /** Reads a {@code struct rdma_conn_param}, which may be null. */
    static byte[] privateDataOf(long param) {
        return param == 0
                ? new byte[0]
                : bytesAt(ConnParam.PRIVATE_DATA.get(param), ConnParam.PRIVATE_DATA_LEN.get(param));
    }

    static byte[] bytesAt(long data, int length) {
        return MEMORY.asSlice(data, data == 0 ? 0 : length).toArray(JAVA_BYTE);
    }

    @Override
    void release() {
        source.countEvents(-1);
    }

    @Override
    public String toString() {
        return "event of the connection manager";
    }
}
