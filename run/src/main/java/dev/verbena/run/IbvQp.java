package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EBUSY;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Addresses;
import dev.verbena.CompletionQueue;
import dev.verbena.Limit;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.VerbsStructs.DeviceAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Qp;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpInitAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Sge;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A queue pair. */
final class IbvQp extends IbvObject {
    /** As on {@code rxe}, the room of a request's elements can always hold inline data. */
    private static final int INLINE_BYTES_FOR_EACH_ELEMENT = (int) Sge.BYTES;

    final IbvPd pd;
    final int type;
    final @Nullable IbvSrq srq;
    final QueuePair queuePair;
    final SendPoster sends;

    /** While it holds, the error state is only a step on the way, and raises no event. */
    volatile boolean isResetting;

    private final IbvCq sendCq;
    private final IbvCq receiveCq;
    private final @Nullable ReceivePoster receives;
    private final Set<InetAddress> groups = new HashSet<>(0);

    /** The {@code struct ibv_qp_init_attr} as the program got it back. */
    private final byte[] shape;

    private QpAttributes attributes = new QpAttributes();

    /** Keeps the memory in which the C half builds the requests of {@code ibv_wr_start}. */
    @SuppressWarnings("UnusedVariable")
    private @Nullable MemorySegment batch;

    private IbvQp(long address, IbvPd pd, long attr, IbvCq sendCq, IbvCq receiveCq, @Nullable IbvSrq srq)
            throws Refusal, RdmaException {
        super(pd.context, address, pd, sendCq, receiveCq, srq);
        this.pd = pd;
        this.sendCq = sendCq;
        this.receiveCq = receiveCq;
        this.srq = srq;
        type = QpInitAttr.QP_TYPE.get(attr);
        QueuePairOptions options = optionsOf(type, sendCq.queue);
        settleCapacities(attr);
        int sendDepth = QpInitAttr.MAX_SEND_WR.get(attr);
        int receiveDepth = QpInitAttr.MAX_RECV_WR.get(attr);
        int sendElements = QpInitAttr.MAX_SEND_SGE.get(attr);
        int receiveElements = QpInitAttr.MAX_RECV_SGE.get(attr);
        int inlineBytes = QpInitAttr.MAX_INLINE_DATA.get(attr);
        // Verbs lets unsignalled requests fill the send queue, which Verbena allows only with a place to spare.
        options = options.withDepths(sendDepth + 1, Math.max(1, receiveDepth))
                .withSegments(sendElements, Math.max(1, receiveElements))
                .withInlineSize(inlineBytes)
                .withReceiveCompletions(receiveCq.queue)
                .withEvents(adapter.asyncEvents.queue);
        queuePair = pd.domain.createQueuePair(srq == null ? options : options.withSharedReceives(srq.queue));
        queuePair.modify(QueuePairState.RESET);
        sends = new SendPoster(this, sendDepth, sendElements, inlineBytes, QpInitAttr.SQ_SIG_ALL.get(attr) != 0);
        receives = srq == null ? new ReceivePoster(pd, queuePair.receiveQueue(), receiveDepth, receiveElements) : null;
        shape = MEMORY.asSlice(attr, QpInitAttr.SQ_SIG_ALL.offset() + Integer.BYTES)
                .toArray(JAVA_BYTE);
        queuePair.setAttachment(this);
        publish(attr);
    }

    /** Creates one from a {@code struct ibv_qp_init_attr}, and tells there what it has got. */
    static IbvQp create(long address, IbvPd pd, long attr) throws Refusal, RdmaException {
        Adapter adapter = pd.adapter;
        long srq = QpInitAttr.SRQ.get(Refusal.requirePointer(attr, "qp_init_attr"));
        return new IbvQp(
                address,
                pd,
                attr,
                adapter.cqs.get(QpInitAttr.SEND_CQ.get(attr)),
                adapter.cqs.get(QpInitAttr.RECV_CQ.get(attr)),
                srq == 0 ? null : adapter.srqs.get(srq));
    }

    private static QueuePairOptions optionsOf(int type, CompletionQueue completions) throws Refusal {
        return switch (type) {
            case IBV_QPT_RC -> QueuePairOptions.reliable(completions);
            case IBV_QPT_UC -> QueuePairOptions.unreliable(completions);
            case IBV_QPT_UD -> QueuePairOptions.datagram(completions).withLengthErrors();
            default -> throw Refusal.unsupported("qp_type " + type);
        };
    }

    private void settleCapacities(long attr) throws Refusal {
        int maxDepth = DeviceAttr.MAX_QP_WR.get(adapter.limits);
        int maxElements = DeviceAttr.MAX_SGE.get(adapter.limits);
        int maxInline = (int) adapter.device.capabilities().limit(Limit.INLINE_SIZE);
        int depth = Refusal.requireAtMost(QpInitAttr.MAX_SEND_WR.get(attr), maxDepth, "max_send_wr");
        int elements = Refusal.requireAtMost(QpInitAttr.MAX_SEND_SGE.get(attr), maxElements, "max_send_sge");
        int inline = Refusal.requireAtMost(QpInitAttr.MAX_INLINE_DATA.get(attr), maxInline, "max_inline_data");
        if (srq == null) {
            Refusal.requireAtMost(QpInitAttr.MAX_RECV_WR.get(attr), maxDepth, "max_recv_wr");
            Refusal.requireAtMost(QpInitAttr.MAX_RECV_SGE.get(attr), maxElements, "max_recv_sge");
        } else {
            QpInitAttr.MAX_RECV_WR.set(attr, 0);
            QpInitAttr.MAX_RECV_SGE.set(attr, 0);
        }
        QpInitAttr.MAX_SEND_WR.set(attr, Math.max(1, depth));
        QpInitAttr.MAX_SEND_SGE.set(attr, Math.max(1, elements));
        QpInitAttr.MAX_INLINE_DATA.set(attr, Math.max(inline, Math.max(1, elements) * INLINE_BYTES_FOR_EACH_ELEMENT));
    }

    private void publish(long attr) {
        Qp.QP_CONTEXT.set(address, QpInitAttr.QP_CONTEXT.get(attr));
        Qp.PD.set(address, pd.address);
        Qp.SEND_CQ.set(address, sendCq.address);
        Qp.RECV_CQ.set(address, receiveCq.address);
        Qp.SRQ.set(address, QpInitAttr.SRQ.get(attr));
        Qp.QP_NUM.set(address, queuePair.number());
        Qp.QP_TYPE.set(address, type);
    }

    long allocateBatch(long bytes) {
        MemorySegment memory = Arena.ofAuto().allocate(bytes, Long.BYTES);
        batch = memory;
        return memory.address();
    }

    ReceivePoster receives() throws Refusal {
        if (receives == null) {
            throw Refusal.invalid("the queue pair has a shared receive queue; use ibv_post_srq_recv");
        }
        return receives;
    }

    void modify(long attr, int mask) throws Refusal, RdmaException {
        QueuePairState from = queuePair.state();
        QueuePairState to = QpTransitions.check(type, from, Refusal.requirePointer(attr, "attr"), mask);
        if (to == QueuePairState.RESET) {
            reset();
        } else {
            QpAttributes next = attributes.with(attr, mask);
            queuePair.modify(to, next.forTransition(this, to, mask));
            attributes = next;
        }
        Qp.STATE.set(address, QpTransitions.codeOf(to));
    }

    /** Verbs drops the outstanding work and its completions, where Verbena wants each to be polled. */
    private void reset() throws Refusal, RdmaException {
        isResetting = true;
        try {
            queuePair.modify(QueuePairState.ERROR);
            do {
                sendCq.purge(queuePair.number());
                receiveCq.purge(queuePair.number());
            } while (!sends.isIdle() || (receives != null && !receives.isIdle()));
            queuePair.modify(QueuePairState.RESET);
            sends.onReset();
            attributes = new QpAttributes();
        } finally {
            isResetting = false;
        }
    }

    void query(long attr, long initAttr) throws Refusal {
        attributes.writeTo(Refusal.requirePointer(attr, "attr"));
        int state = QpTransitions.codeOf(queuePair.state());
        Qp.STATE.set(address, state);
        QpAttr.QP_STATE.set(attr, state);
        QpAttr.CUR_QP_STATE.set(attr, state);
        MemorySegment.copy(shape, 0, MEMORY, JAVA_BYTE, Refusal.requirePointer(initAttr, "init_attr"), shape.length);
        QpAttr.CAP.in(attr).copyFrom(QpInitAttr.CAP.in(initAttr));
    }

    void attach(long gid) throws Refusal, RdmaException {
        InetAddress group = AhAttributes.addressOf(Refusal.requirePointer(gid, "gid"));
        if (!groups.contains(group)) {
            queuePair.joinGroup(group);
            groups.add(group);
        }
    }

    void detach(long gid) throws Refusal, RdmaException {
        InetAddress group = AhAttributes.addressOf(Refusal.requirePointer(gid, "gid"));
        if (!groups.remove(group)) {
            throw Refusal.invalid("the queue pair is not attached to " + Addresses.format(group));
        }
        queuePair.leaveGroup(group);
    }

    @Override
    void requireUnused() throws Refusal {
        if (!groups.isEmpty()) {
            throw new Refusal(EBUSY, "the queue pair is still attached to a multicast group");
        }
    }

    @Override
    void release() {
        queuePair.close();
    }

    @Override
    public String toString() {
        return queuePair.toString();
    }
}
