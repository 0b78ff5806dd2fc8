package dev.verbena.rdmacore;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.rdmacore.ffi.CmStructs.ConnParam;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmEvent;
import dev.verbena.rdmacore.ffi.CmStructs.UdParam;
import dev.verbena.rdmacore.ffi.StructMember;

/**
 * A copy of an {@code rdma_cm_event}. The Read depths are from this side's view, but siw swaps them once it has
 * connected.
 *
 * @param queuePair the QPN of a datagram service
 * @param queueKey the Q_Key of a datagram service
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record CmEvent(
        long id,
        int type,
        int status,
        byte[] privateData,
        int responderResources,
        int initiatorDepth,
        int queuePair,
        int queueKey) {
    static CmEvent copyOf(long raw, boolean datagrams) {
        long conn = RdmaCmEvent.CONN.address(raw);
        long ud = RdmaCmEvent.UD.address(raw);
        long data = datagrams ? UdParam.PRIVATE_DATA.get(ud) : ConnParam.PRIVATE_DATA.get(conn);
        int length = datagrams ? UdParam.PRIVATE_DATA_LEN.get(ud) : ConnParam.PRIVATE_DATA_LEN.get(conn);
        return new CmEvent(
                RdmaCmEvent.ID.get(raw),
                RdmaCmEvent.EVENT.get(raw),
                RdmaCmEvent.STATUS.get(raw),
                StructMember.MEMORY.asSlice(data, data == 0 ? 0 : length).toArray(JAVA_BYTE),
                datagrams ? 0 : ConnParam.RESPONDER_RESOURCES.get(conn),
                datagrams ? 0 : ConnParam.INITIATOR_DEPTH.get(conn),
                UdParam.QP_NUM.get(ud),
                UdParam.QKEY.get(ud));
    }
}
