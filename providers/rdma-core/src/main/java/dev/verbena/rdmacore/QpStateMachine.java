package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_ATOMIC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_READ;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_INIT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_RTR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_RTS;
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
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_STATE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_TIMEOUT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.Feature;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.adapter.VendorDriver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.IbEncodings;
import dev.verbena.rdmacore.ffi.StructMember;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.Qp;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpInitAttr;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Function;

/** Moves a native queue pair through its states, and reads them back. */
record QpStateMachine(NativeDevice device, long queuePair, boolean reliable) {
    /** An RNR timer of 1.28 ms. The connection manager would give 655 ms. */
    private static final int MIN_RNR_TIMER_CODE = 14;

    private static final int MOST_FINITE_RETRIES = 6;

    private static final int TO_RECEIVE = IBV_QP_AV
            | IBV_QP_PATH_MTU
            | IBV_QP_DEST_QPN
            | IBV_QP_RQ_PSN
            | IBV_QP_MAX_DEST_RD_ATOMIC
            | IBV_QP_MIN_RNR_TIMER;
    private static final int TO_SEND =
            IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

    private static final List<Mapping<?>> MAPPINGS = List.of(
            number(Attribute.QUEUE_KEY, IBV_QP_QKEY, QpAttr.QKEY),
            number(Attribute.PEER_QUEUE_PAIR, IBV_QP_DEST_QPN, QpAttr.DEST_QP_NUM),
            number(Attribute.RECEIVE_PSN, IBV_QP_RQ_PSN, QpAttr.RQ_PSN),
            number(Attribute.SEND_PSN, IBV_QP_SQ_PSN, QpAttr.SQ_PSN),
            small(Attribute.INBOUND_READS, IBV_QP_MAX_DEST_RD_ATOMIC, QpAttr.MAX_DEST_RD_ATOMIC),
            small(Attribute.OUTBOUND_READS, IBV_QP_MAX_QP_RD_ATOMIC, QpAttr.MAX_RD_ATOMIC),
            small(Attribute.RETRIES, IBV_QP_RETRY_CNT, QpAttr.RETRY_CNT),
            small(Attribute.NOT_READY_RETRIES, IBV_QP_RNR_RETRY, QpAttr.RNR_RETRY),
            new Mapping<>(
                    Attribute.PATH_MTU,
                    IBV_QP_PATH_MTU,
                    (at, mtu) -> QpAttr.PATH_MTU.set(at, IbEncodings.ofMtu(mtu)),
                    at -> IbEncodings.mtuOf(QpAttr.PATH_MTU.get(at))),
            new Mapping<>(
                    Attribute.ACK_TIMEOUT,
                    IBV_QP_TIMEOUT,
                    (at, time) -> QpAttr.TIMEOUT.set(at, IbEncodings.ofTimeout(time)),
                    at -> IbEncodings.timeout(QpAttr.TIMEOUT.get(at))),
            new Mapping<>(
                    Attribute.NOT_READY_DELAY,
                    IBV_QP_MIN_RNR_TIMER,
                    (at, time) -> QpAttr.MIN_RNR_TIMER.set(at, IbEncodings.ofRnrTimer(time)),
                    at -> IbEncodings.rnrTimer(QpAttr.MIN_RNR_TIMER.get(at))));

    private static Mapping<Integer> number(Attribute<Integer> attribute, int bit, StructMember.U32 member) {
        return new Mapping<>(attribute, bit, member::set, member::get);
    }

    private static Mapping<Integer> small(Attribute<Integer> attribute, int bit, StructMember.U8 member) {
        return new Mapping<>(attribute, bit, member::set, member::get);
    }

    /** Moves from RESET to INIT. The QP allows all remote access, and each grant's own flags restrict it. */
    void initialise() throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Downcalls.allocate(arena, QpAttr.BYTES);
            boolean atomics = device.info().capabilities().supports(Feature.ATOMICS);
            QpAttr.PORT_NUM.set(wanted, device.adapter.port());
            QpAttr.QP_ACCESS_FLAGS.set(
                    wanted,
                    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | (atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0));
            modify(
                    wanted,
                    IBV_QPS_INIT,
                    IBV_QP_PORT
                            | (device.adapter.isIwarp() ? 0 : IBV_QP_PKEY_INDEX)
                            | (reliable ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY));
        }
    }

    void moveTo(int state) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            modify(Downcalls.allocate(arena, QpAttr.BYTES), state, 0);
        }
    }

    void moveTo(int state, Attributes attributes) throws CallFailed, RdmaException {
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Downcalls.allocate(arena, QpAttr.BYTES);
            int mask = 0;
            for (Mapping<?> mapping : MAPPINGS) {
                mask |= mapping.write(attributes, wanted);
            }
            Optional<InetSocketAddress> peer = attributes.get(Attribute.PEER_ADDRESS);
            if (peer.isPresent()) {
                device.routes.describe(peer.get().getAddress(), QpAttr.AH_ATTR.address(wanted));
                mask |= IBV_QP_AV;
            }
            modify(wanted, state, mask);
        }
    }

    /** Moves the QP through INIT and RTR to RTS, with the path and the PSNs from the connection manager. */
    void moveToRtsFromCm(long id, int inboundReads, int outboundReads) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Downcalls.allocate(arena, QpAttr.BYTES);
            MemorySegment mask = arena.allocate(JAVA_INT);
            for (int state : List.of(IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS)) {
                QpAttr.QP_STATE.set(wanted, state);
                device.libraries.check(Symbol.RDMA_INIT_QP_ATTR, id, wanted, mask.address());
                QpAttr.MAX_DEST_RD_ATOMIC.set(wanted, inboundReads);
                QpAttr.MAX_RD_ATOMIC.set(wanted, outboundReads);
                QpAttr.MIN_RNR_TIMER.set(wanted, MIN_RNR_TIMER_CODE);
                modify(wanted, state, mask.get(JAVA_INT, 0));
            }
        }
    }

    void connectLoopback() throws CallFailed, RdmaException {
        initialise();
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Downcalls.allocate(arena, QpAttr.BYTES);
            device.routes.describeLoopback(QpAttr.AH_ATTR.address(wanted));
            QpAttr.PATH_MTU.set(wanted, 1);
            QpAttr.DEST_QP_NUM.set(wanted, Qp.QP_NUM.get(queuePair));
            modify(wanted, IBV_QPS_RTR, TO_RECEIVE);
            modify(wanted, IBV_QPS_RTS, TO_SEND);
        }
    }

    private void modify(long wanted, int state, int mask) throws CallFailed {
        if (device.adapter.driver() == VendorDriver.RXE) {
            QpAttr.RETRY_CNT.set(wanted, Math.min(QpAttr.RETRY_CNT.get(wanted), MOST_FINITE_RETRIES));
        }
        QpAttr.QP_STATE.set(wanted, state);
        device.libraries.check(Symbol.IBV_MODIFY_QP, queuePair, wanted, mask | IBV_QP_STATE);
    }

    boolean hasFailed() {
        try (Arena arena = Arena.ofConfined()) {
            return QpAttr.QP_STATE.get(query(arena, 0)) == IBV_QPS_ERR;
        } catch (CallFailed e) {
            return true;
        }
    }

    /** Returns the attributes that are valid on this fabric in the present state, apart from the peer's address. */
    Attributes read() throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            int all = device.adapter.isIwarp() ? 0 : reliable ? TO_RECEIVE | TO_SEND : IBV_QP_QKEY | IBV_QP_SQ_PSN;
            long actual = query(arena, all);
            int state = QpAttr.QP_STATE.get(actual);
            int mask = state == IBV_QPS_RTS ? all : state == IBV_QPS_RTR ? all & ~TO_SEND : 0;
            Attributes attributes = Attributes.none();
            for (Mapping<?> mapping : MAPPINGS) {
                attributes = (mask & mapping.bit) != 0 ? mapping.read(actual, attributes) : attributes;
            }
            return attributes;
        }
    }

    private long query(Arena arena, int mask) throws CallFailed {
        long actual = Downcalls.allocate(arena, QpAttr.BYTES);
        device.libraries.check(
                Symbol.IBV_QUERY_QP,
                queuePair,
                actual,
                mask | IBV_QP_STATE,
                Downcalls.allocate(arena, QpInitAttr.BYTES));
        return actual;
    }

    /** An attribute, its bit in the mask, and its place in an {@code ibv_qp_attr}. */
    private record Mapping<T>(Attribute<T> attribute, int bit, BiConsumer<Long, T> setter, Function<Long, T> getter) {
        int write(Attributes attributes, long wanted) {
            Optional<T> value = attributes.get(attribute);
            value.ifPresent(present -> setter.accept(wanted, present));
            return value.isPresent() ? bit : 0;
        }

        Attributes read(long actual, Attributes others) {
            return others.with(attribute, getter.apply(actual));
        }
    }
}
