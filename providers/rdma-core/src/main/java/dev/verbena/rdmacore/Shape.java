package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.IBV_MW_TYPE_2;
import static dev.verbena.rdmacore.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.Constants.IBV_QPT_UD;

import dev.verbena.RdmaException;
import dev.verbena.rdmacore.Verbs.QpInitAttr;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** All that goes into creating a native queue pair. */
record Shape(
        NativeDomain domain,
        boolean reliable,
        SendLane sends,
        @Nullable ReceiveLane receives,
        @Nullable SharedReceives shared,
        NativeCompletionQueue receiveCompletions) {
    /** Returns the {@code ibv_qp_init_attr} of a queue pair with room for one request each way. */
    static long smallest(Arena arena, int type, long completions) {
        long wanted = Calls.allocate(arena, QpInitAttr.BYTES);
        QpInitAttr.SEND_CQ.set(wanted, completions);
        QpInitAttr.RECV_CQ.set(wanted, completions);
        QpInitAttr.QP_TYPE.set(wanted, type);
        Stream.of(QpInitAttr.MAX_SEND_WR, QpInitAttr.MAX_RECV_WR, QpInitAttr.MAX_SEND_SGE, QpInitAttr.MAX_RECV_SGE)
                .forEach(capacity -> capacity.set(wanted, 1));
        return wanted;
    }

    /** No call tells how much an adapter takes inline, so this asks for all, and then for none. */
    Handle create(InlineData inline) throws CallFailed, RdmaException {
        if (inline.size() > 0 && domain.device.adapter.isIwarp()) {
            // siw takes no inline Send that invalidates.
            inline.register(domain);
        }
        if (inline.size() > 0 && inline.goesInRequest()) {
            try {
                return create(inline.size());
            } catch (CallFailed tooMuch) {
                inline.register(domain);
            }
        }
        return create(0);
    }

    private Handle create(int inlineSize) throws CallFailed {
        NativeDevice device = domain.device;
        Adapter adapter = device.adapter;
        long requests = (long) sends.queue.depth()
                        * (reliable ? Math.ceilDiv(sends.queue.maxSegments(), adapter.readSegments()) : 1)
                + (reliable && adapter.hasWindows(IBV_MW_TYPE_2) ? Adapters.BIND_SLOTS : 0);
        List<Handle> parents =
                new ArrayList<>(List.of(domain.handle, sends.completions.handle, receiveCompletions.handle));
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Calls.allocate(arena, QpInitAttr.BYTES);
            QpInitAttr.QP_TYPE.set(wanted, reliable ? IBV_QPT_RC : IBV_QPT_UD);
            QpInitAttr.SEND_CQ.set(wanted, sends.completions.handle.address);
            QpInitAttr.RECV_CQ.set(wanted, receiveCompletions.handle.address);
            QpInitAttr.MAX_SEND_WR.set(wanted, (int) Math.min(requests, adapter.maxRequests()));
            QpInitAttr.MAX_SEND_SGE.set(wanted, sends.queue.maxSegments());
            QpInitAttr.MAX_INLINE_DATA.set(wanted, inlineSize);
            if (receives != null) {
                QpInitAttr.MAX_RECV_WR.set(wanted, receives.queue.depth());
                QpInitAttr.MAX_RECV_SGE.set(wanted, receives.queue.maxSegments());
            }
            if (shared != null) {
                QpInitAttr.SRQ.set(wanted, shared.handle.address);
                parents.add(shared.handle);
            }
            return device.own(
                    device.libraries.call(Symbol.IBV_CREATE_QP, domain.handle.address, wanted),
                    Symbol.IBV_DESTROY_QP,
                    parents.toArray(Handle[]::new));
        }
    }
}
