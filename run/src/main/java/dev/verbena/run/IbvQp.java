package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EOPNOTSUPP;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_DEST_QPN;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Addresses;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionQueue;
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
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;

/** A queue pair. */
final class IbvQp extends IbvObject {
    /** As on {@code rxe}, the room of a request's elements can always hold inline data. */
    private static final int INLINE_BYTES_FOR_EACH_ELEMENT = (int) Sge.BYTES;

    /** The {@code dest_qp_num} that {@code rdma_init_qp_attr} gives, and no reliable peer has. */
    private static final int OF_CONNECTION_MANAGER = 0xFF_FFFF;

    final IbvPd pd;
    final int type;
    final @Nullable IbvSrq srq;
    final QueuePair queuePair;
    final SendPoster sends;

    /** While it holds, the error state is only a step on the way, and raises no event. */
    volatile boolean isResetting;

    @Nullable
    CmConnection connection;

    /** Set from {@code rdma_accept} until the handshake has ended. */
    private volatile @Nullable CountDownLatch accepting;

    /** The state that a program has asked for with the attributes of {@code rdma_init_qp_attr}, until the device is there too. */
    private @Nullable QueuePairState shownState;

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
        receiveCq.takesReceives = true;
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
        receives = srq == null
                ? new ReceivePoster(pd, queuePair.receiveQueue(), this::isLive, receiveDepth, receiveElements)
                : null;
        shape = MEMORY.asSlice(attr, QpInitAttr.SQ_SIG_ALL.offset() + Integer.BYTES)
                .toArray(JAVA_BYTE);
        queuePair.setAttachment(this);
        adapter.qpsByNumber.put(queuePair.number(), this);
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
        int maxDepth = adapter.limits.of(DeviceAttr.MAX_QP_WR);
        int maxElements = adapter.limits.of(DeviceAttr.MAX_SGE);
        int maxInline = adapter.limits.inlineBytes;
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
        QpInitAttr.MAX_INLINE_DATA.set(
                attr, Math.clamp((long) Math.max(1, elements) * INLINE_BYTES_FOR_EACH_ELEMENT, inline, maxInline));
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

    boolean isLive() {
        return queuePair.state() != QueuePairState.ERROR;
    }

    /** Returns the state as the program knows it. */
    QueuePairState state() {
        QueuePairState real = queuePair.state();
        if (real == shownState && real == QueuePairState.READY_TO_SEND) {
            shownState = null;
        }
        if (real == QueuePairState.ERROR) {
            return real;
        }
        return shownState != null ? shownState : accepting != null ? QueuePairState.READY_TO_SEND : real;
    }

    /** {@code isExternal} says that the program takes it through its states itself. */
    void beforeConnecting(boolean isExternal) throws Refusal, RdmaException {
        QueuePairState real = queuePair.state();
        if (real != QueuePairState.INIT && !(isExternal && real == QueuePairState.RESET)) {
            throw Refusal.invalid("the queue pair is in state " + real + ", and only one in INIT can be connected");
        }
        if (isExternal && adapter.isIwarp) {
            queuePair.modify(QueuePairState.INIT);
        } else if (isExternal) {
            shownState = shownState == null ? real : shownState;
            // These are the rights that rdma_init_qp_attr gives.
            queuePair.modify(
                    QueuePairState.INIT,
                    Attributes.of(Attribute.REMOTE_ACCESS, AccessFlags.rightsOf(AccessFlags.REMOTE)));
        }
    }

    void onConnecting(CmConnection started, boolean isActive) {
        connection = started;
        accepting = isActive ? null : new CountDownLatch(1);
        if (!isActive) {
            sends.hold();
        }
    }

    /** The handshake has ended, in whatever way. */
    void onSettled() {
        sends.releaseHeld();
        CountDownLatch waiters = accepting;
        accepting = null;
        if (waiters != null) {
            waiters.countDown();
        }
    }

    /** A program may change attributes as soon as {@code rdma_accept} returns, and the device only once the peer has answered. Called without any lock. */
    void awaitAccepted() throws InterruptedException {
        CountDownLatch handshake = accepting;
        if (handshake != null) {
            handshake.await();
        }
    }

    private void leaveConnection() {
        if (connection != null) {
            connection.onEnded();
            connection = null;
        }
        onSettled();
        shownState = null;
    }

    void modify(long attr, int mask) throws Refusal, RdmaException {
        QueuePairState to = QpTransitions.check(type, state(), Refusal.requirePointer(attr, "attr"), mask);
        boolean isForCm = type == IBV_QPT_RC
                && (mask & IBV_QP_DEST_QPN) != 0
                && QpAttr.DEST_QP_NUM.get(attr) == OF_CONNECTION_MANAGER;
        if (to == QueuePairState.RESET) {
            reset();
        } else if (to == QueuePairState.ERROR && connection != null && !adapter.isIwarp) {
            // That is how a program begins to disconnect a queue pair of its own, and no failure for the peer.
            connection.disconnect();
        } else if (to != QueuePairState.ERROR && (shownState != null || isForCm)) {
            attributes = attributes.with(attr, mask);
            shownState = to;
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
            leaveConnection();
            do {
                sendCq.purge(queuePair.number());
                receiveCq.purge(queuePair.number());
            } while (!sends.isIdle() || (receives != null && !receives.isIdle()));
            queuePair.modify(QueuePairState.RESET);
            forgetRequests();
            // Not on destroying, which the event of the failure may follow.
            sends.isDoomed = false;
            attributes = new QpAttributes();
        } finally {
            isResetting = false;
        }
    }

    private void forgetRequests() {
        sends.onEmptied();
        if (receives != null) {
            receives.watched.onEmptied();
        }
    }

    void query(long attr, long initAttr) throws Refusal, RdmaException {
        attributes.writeTo(Refusal.requirePointer(attr, "attr"));
        if (connection != null) {
            QpAttributes.writeAgreed(queuePair.query(), attr);
        }
        int state = QpTransitions.codeOf(state());
        Qp.STATE.set(address, state);
        QpAttr.QP_STATE.set(attr, state);
        QpAttr.CUR_QP_STATE.set(attr, state);
        MemorySegment.copy(shape, 0, MEMORY, JAVA_BYTE, Refusal.requirePointer(initAttr, "init_attr"), shape.length);
        QpAttr.CAP.in(attr).copyFrom(QpInitAttr.CAP.in(initAttr));
    }

    void attach(InetAddress group) throws Refusal, RdmaException {
        if (adapter.limits.of(DeviceAttr.MAX_MCAST_GRP) == 0) {
            throw new Refusal(EOPNOTSUPP, "the device has no multicast");
        }
        if (!groups.contains(group)) {
            queuePair.joinGroup(group);
            groups.add(group);
        }
    }

    void detach(InetAddress group) throws Refusal, RdmaException {
        if (!groups.remove(group)) {
            throw Refusal.invalid("the queue pair is not attached to " + Addresses.format(group));
        }
        queuePair.leaveGroup(group);
    }

    @Override
    void requireUnused() throws Refusal {
        if (!groups.isEmpty()) {
            throw busy(
                    "is still attached to a multicast group",
                    "call ibv_detach_mcast or rdma_leave_multicast first",
                    null);
        }
    }

    @Override
    void release() {
        adapter.asyncEvents.onDestroying(this);
        sends.dropHeld();
        queuePair.close();
        leaveConnection();
        forgetRequests();
        adapter.qpsByNumber.remove(queuePair.number());
    }

    @Override
    public String toString() {
        return queuePair.toString();
    }
}
