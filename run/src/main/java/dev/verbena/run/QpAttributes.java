package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_ACCESS_FLAGS;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_AV;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_DEST_QPN;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_MAX_DEST_RD_ATOMIC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_MAX_QP_RD_ATOMIC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_MIN_RNR_TIMER;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_PATH_MTU;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_PKEY_INDEX;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_PORT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_QKEY;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_RETRY_CNT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_RNR_RETRY;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_RQ_PSN;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_SQ_PSN;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_TIMEOUT;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static dev.verbena.run.Refusal.requireAtMost;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.Map.entry;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.QueuePairState;
import dev.verbena.Verbena;
import dev.verbena.rdmacore.ffi.IbEncodings;
import dev.verbena.rdmacore.ffi.StructMember;
import dev.verbena.rdmacore.ffi.VerbsStructs.DeviceAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpAttr;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Map;

/** The {@code struct ibv_qp_attr} that a queue pair's calls of {@code ibv_modify_qp} add up to. Immutable. */
final class QpAttributes {
    private static final int PSN_MASK = 0xFF_FFFF;
    private static final int LARGEST_TIME_CODE = 31;
    private static final int LARGEST_MTU_CODE = 5;

    private static final Map<Integer, StructMember> BY_MASK = Map.ofEntries(
            entry(IBV_QP_ACCESS_FLAGS, QpAttr.QP_ACCESS_FLAGS),
            entry(IBV_QP_PKEY_INDEX, QpAttr.PKEY_INDEX),
            entry(IBV_QP_PORT, QpAttr.PORT_NUM),
            entry(IBV_QP_QKEY, QpAttr.QKEY),
            entry(IBV_QP_AV, QpAttr.AH_ATTR),
            entry(IBV_QP_PATH_MTU, QpAttr.PATH_MTU),
            entry(IBV_QP_TIMEOUT, QpAttr.TIMEOUT),
            entry(IBV_QP_RETRY_CNT, QpAttr.RETRY_CNT),
            entry(IBV_QP_RNR_RETRY, QpAttr.RNR_RETRY),
            entry(IBV_QP_RQ_PSN, QpAttr.RQ_PSN),
            entry(IBV_QP_MAX_QP_RD_ATOMIC, QpAttr.MAX_RD_ATOMIC),
            entry(IBV_QP_MIN_RNR_TIMER, QpAttr.MIN_RNR_TIMER),
            entry(IBV_QP_SQ_PSN, QpAttr.SQ_PSN),
            entry(IBV_QP_MAX_DEST_RD_ATOMIC, QpAttr.MAX_DEST_RD_ATOMIC),
            entry(IBV_QP_DEST_QPN, QpAttr.DEST_QP_NUM));

    private final byte[] bytes = new byte[(int) QpAttr.BYTES];

    /** Returns these attributes with those of a structure that a mask names. */
    QpAttributes with(long attr, int mask) {
        QpAttributes next = new QpAttributes();
        System.arraycopy(bytes, 0, next.bytes, 0, bytes.length);
        for (Map.Entry<Integer, StructMember> each : BY_MASK.entrySet()) {
            if ((mask & each.getKey()) != 0) {
                long offset = each.getValue().offset();
                MemorySegment.copy(MEMORY, JAVA_BYTE, attr + offset, next.bytes, (int) offset, (int)
                        each.getValue().size());
            }
        }
        return next;
    }

    void writeTo(long attr) {
        MemorySegment.copy(bytes, 0, MEMORY, JAVA_BYTE, attr, bytes.length);
    }

    /** Writes what the connection manager has agreed on over what the program has set. */
    static void writeAgreed(Attributes agreed, long attr) {
        agreed.get(Attribute.PEER_ADDRESS)
                .ifPresent(peer -> AhAttributes.fill(QpAttr.AH_ATTR.address(attr), peer.getAddress()));
        agreed.get(Attribute.PATH_MTU).ifPresent(mtu -> QpAttr.PATH_MTU.set(attr, IbEncodings.ofMtu(mtu)));
        agreed.get(Attribute.PEER_QUEUE_PAIR).ifPresent(number -> QpAttr.DEST_QP_NUM.set(attr, number));
        agreed.get(Attribute.RECEIVE_PSN).ifPresent(psn -> QpAttr.RQ_PSN.set(attr, psn));
        agreed.get(Attribute.SEND_PSN).ifPresent(psn -> QpAttr.SQ_PSN.set(attr, psn));
        agreed.get(Attribute.INBOUND_READS).ifPresent(depth -> QpAttr.MAX_DEST_RD_ATOMIC.set(attr, depth));
        agreed.get(Attribute.OUTBOUND_READS).ifPresent(depth -> QpAttr.MAX_RD_ATOMIC.set(attr, depth));
        agreed.get(Attribute.NOT_READY_DELAY)
                .ifPresent(delay -> QpAttr.MIN_RNR_TIMER.set(attr, IbEncodings.ofRnrTimer(delay)));
        agreed.get(Attribute.ACK_TIMEOUT).ifPresent(time -> QpAttr.TIMEOUT.set(attr, IbEncodings.ofTimeout(time)));
        agreed.get(Attribute.RETRIES).ifPresent(count -> QpAttr.RETRY_CNT.set(attr, count));
        agreed.get(Attribute.NOT_READY_RETRIES).ifPresent(count -> QpAttr.RNR_RETRY.set(attr, count));
    }

    /** Returns what Verbena needs for a step that {@link QpTransitions} has found legal. */
    Attributes forTransition(IbvQp qp, QueuePairState to, int mask) throws Refusal {
        if (to == QueuePairState.ERROR) {
            return Attributes.none();
        }
        try (Arena arena = Arena.ofConfined()) {
            long attr = arena.allocate(QpAttr.BYTES, Long.BYTES).address();
            writeTo(attr);
            AhAttributes.requirePort(QpAttr.PORT_NUM.get(attr));
            requireAtMost(QpAttr.PKEY_INDEX.get(attr), 0, "pkey_index");
            if (qp.adapter.isIwarp) {
                return Attributes.none();
            }
            Attributes all = qp.type == IBV_QPT_UD
                    ? Attributes.of(Attribute.QUEUE_KEY, QpAttr.QKEY.get(attr))
                    : Attributes.of(Attribute.REMOTE_ACCESS, AccessFlags.rightsOf(QpAttr.QP_ACCESS_FLAGS.get(attr)));
            if ((mask & IBV_QP_AV) != 0) {
                all = withPeer(all, qp.adapter, attr);
            }
            if ((mask & IBV_QP_SQ_PSN) != 0) {
                all = all.with(Attribute.SEND_PSN, QpAttr.SQ_PSN.get(attr) & PSN_MASK);
            }
            return withReliability(all, attr, mask, qp.adapter.limits);
        }
    }

    private static Attributes withPeer(Attributes all, Adapter adapter, long attr) throws Refusal {
        InetAddress peer = AhAttributes.peerOf(adapter, QpAttr.AH_ATTR.address(attr));
        int mtu = IbEncodings.mtuOf(requireAtMost(QpAttr.PATH_MTU.get(attr), LARGEST_MTU_CODE, "path_mtu"));
        return all.with(Attribute.PEER_ADDRESS, new InetSocketAddress(peer, 0))
                .with(Attribute.PEER_QUEUE_PAIR, QpAttr.DEST_QP_NUM.get(attr))
                .with(Attribute.PATH_MTU, mtu)
                .with(Attribute.RECEIVE_PSN, QpAttr.RQ_PSN.get(attr) & PSN_MASK);
    }

    /** Most adapters round a Read depth up to a power of two, so programs get away with 0 for 1. */
    private static Attributes withReliability(Attributes all, long attr, int mask, Limits limits) throws Refusal {
        if ((mask & IBV_QP_MIN_RNR_TIMER) != 0) {
            int code = requireAtMost(QpAttr.MIN_RNR_TIMER.get(attr), LARGEST_TIME_CODE, "min_rnr_timer");
            all = all.with(Attribute.NOT_READY_DELAY, IbEncodings.rnrTimer(code));
        }
        if ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) != 0) {
            int depth = requireAtMost(
                    QpAttr.MAX_DEST_RD_ATOMIC.get(attr), limits.of(DeviceAttr.MAX_QP_RD_ATOM), "max_dest_rd_atomic");
            all = all.with(Attribute.INBOUND_READS, Math.max(1, depth));
        }
        if ((mask & IBV_QP_TIMEOUT) != 0) {
            int code = requireAtMost(QpAttr.TIMEOUT.get(attr), LARGEST_TIME_CODE, "timeout");
            int depth = requireAtMost(
                    QpAttr.MAX_RD_ATOMIC.get(attr), limits.of(DeviceAttr.MAX_QP_INIT_RD_ATOM), "max_rd_atomic");
            all = all.with(Attribute.ACK_TIMEOUT, code == 0 ? Verbena.FOREVER : IbEncodings.timeout(code))
                    .with(Attribute.RETRIES, QpAttr.RETRY_CNT.get(attr))
                    .with(Attribute.NOT_READY_RETRIES, QpAttr.RNR_RETRY.get(attr))
                    .with(Attribute.OUTBOUND_READS, Math.max(1, depth));
        }
        return all;
    }
}
