package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.ECONNREFUSED;
import static dev.verbena.rdmacore.ffi.Constants.ECONNRESET;
import static dev.verbena.rdmacore.ffi.Constants.EIO;
import static dev.verbena.rdmacore.ffi.Constants.ENETUNREACH;
import static dev.verbena.rdmacore.ffi.Constants.EOPNOTSUPP;
import static dev.verbena.rdmacore.ffi.Constants.ETIMEDOUT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_ERROR;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_RESPONSE;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_DISCONNECTED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ESTABLISHED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_REJECTED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_TIMEWAIT_EXIT;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_UNREACHABLE;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_MAX_RESP_RES;
import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.ConnectionManager;
import dev.verbena.Event;
import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.ffi.CmStructs.ConnParam;
import dev.verbena.rdmacore.ffi.VerbsStructs.DeviceAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Qp;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The reliable connection of an ID. The {@link Adapter} guards it.
 *
 * <p>The device's own connection manager moves the queue pair through its states. A program that would do so itself, with {@code rdma_init_qp_attr}, is
 * only {@linkplain IbvQp#state shown} those steps.
 */
final class CmConnection {
    /** How long either side may take to answer. */
    static final Duration TIMEOUT = Duration.ofSeconds(30);

    /** About what it is on Linux. */
    private static final Duration TIME_WAIT = Duration.ofSeconds(2);

    // The reasons in a REJ.
    private static final int REJ_TIMEOUT = 4;
    private static final int REJ_INVALID_SERVICE_ID = 8;
    private static final int REJ_CONSUMER = 28;

    private static final int MAX_RETRIES = 7;

    private final CmId id;
    private final Adapter adapter;
    private final QueuePair queuePair;
    private final boolean isActive;

    /** Null if the program names no reliable queue pair of its own, and only wants the handshake. */
    private final @Nullable IbvQp qp;

    /** Whether the program has created its queue pair without {@code rdma_create_qp}. */
    private final boolean isExternal;

    private CmConnection(CmId id, long param, boolean isActive) throws Refusal, RdmaException {
        this.id = id;
        this.isActive = isActive;
        adapter = id.adapter;
        IbvQp own = id.qp();
        isExternal = own == null;
        if (isExternal && param == 0) {
            throw Refusal.invalid("the ID has no queue pair; call rdma_create_qp, or name one in conn_param");
        }
        IbvQp named = own != null ? own : id.cm.findQp(ConnParam.QP_NUM.get(param));
        if (own != null && own.type != IBV_QPT_RC) {
            throw new Refusal(EOPNOTSUPP, "the connection manager connects only queue pairs of type IBV_QPT_RC");
        }
        qp = named != null && named.type == IBV_QPT_RC ? named : null;
        queuePair = qp != null ? qp.queuePair : id.cm.newIdleQueuePair();
    }

    static void connect(CmId id, long param) throws Refusal, RdmaException {
        id.require(CmId.State.ROUTE_RESOLVED);
        int depth = id.adapter.limits.of(DeviceAttr.MAX_QP_RD_ATOM);
        ConnectParameters parameters = parametersOf(id, param, depth, depth, Limit.CONNECT_PRIVATE_DATA);
        ConnectionManager manager = id.adapter.device.connectionManager();
        new CmConnection(id, param, true)
                .start(queuePair -> id.cm.routes.whenListening(id, target -> {
                    // The program may have ended it meanwhile.
                    if (queuePair.state() == QueuePairState.INIT) {
                        manager.startConnect(queuePair, target, parameters);
                    }
                }));
    }

    static void accept(CmId id, long param) throws Refusal, RdmaException {
        id.require(CmId.State.REQUESTED);
        ConnectRequest request = requireNonNull(id.request);
        ConnectParameters parameters = parametersOf(
                id, param, request.peer().inboundReads(), request.peer().outboundReads(), Limit.ACCEPT_PRIVATE_DATA);
        new CmConnection(id, param, false).start(queuePair -> request.startAccept(queuePair, parameters));
    }

    /** {@code inbound} and {@code outbound} are the Read depths unless the program gives its own. */
    private static ConnectParameters parametersOf(CmId id, long param, int inbound, int outbound, Limit dataLimit)
            throws Refusal {
        Limits limits = id.adapter.limits;
        byte[] data = CmEvent.privateDataOf(param);
        Refusal.requireAtMost(
                data.length, (int) id.adapter.device.capabilities().limit(dataLimit), "private_data_len");
        int served = param == 0 ? RDMA_MAX_RESP_RES : ConnParam.RESPONDER_RESOURCES.get(param);
        int sent = param == 0 ? RDMA_MAX_RESP_RES : ConnParam.INITIATOR_DEPTH.get(param);
        ConnectParameters parameters = ConnectParameters.defaults()
                .withTimeout(TIMEOUT)
                .withPrivateData(data)
                .withReadDepths(
                        depthOf(served, inbound, limits.of(DeviceAttr.MAX_QP_RD_ATOM), "responder_resources"),
                        depthOf(sent, outbound, limits.of(DeviceAttr.MAX_QP_INIT_RD_ATOM), "initiator_depth"));
        return param == 0
                ? parameters
                : parameters.withRetries(
                        Math.min(ConnParam.RETRY_COUNT.get(param), MAX_RETRIES),
                        Math.min(ConnParam.RNR_RETRY_COUNT.get(param), MAX_RETRIES));
    }

    private static int depthOf(int given, int otherwise, int limit, String name) throws Refusal {
        return given == RDMA_MAX_RESP_RES ? Math.min(otherwise, limit) : Refusal.requireAtMost(given, limit, name);
    }

    private void start(Handshake handshake) throws Refusal, RdmaException {
        try {
            if (qp != null) {
                qp.beforeConnecting(isExternal);
            }
            handshake.start(queuePair);
        } catch (Refusal | RuntimeException refused) {
            if (qp == null) {
                queuePair.close();
            }
            throw refused;
        }
        if (qp != null) {
            qp.onConnecting(this, isActive);
        } else {
            queuePair.setAttachment(this);
        }
        id.connection = this;
        if (isActive) {
            id.state = CmId.State.CONNECTING;
        } else {
            id.decided(CmId.State.CONNECTING);
        }
    }

    /** Passes on an event of a queue pair, if that has a connection. */
    static void onEvent(Adapter adapter, QueuePair queuePair, Event event) {
        synchronized (adapter) {
            Object attachment = queuePair.attachment();
            if ((attachment instanceof IbvQp qp ? qp.connection : attachment) instanceof CmConnection connection) {
                switch (event) {
                    case Event.Connected connected -> connection.onConnected(connected.peer());
                    case Event.ConnectFailed failed -> connection.onFailed(failed.failure());
                    default -> connection.onEnded();
                }
            }
        }
    }

    private void onConnected(PeerInfo peer) {
        if (id.state != CmId.State.CONNECTING) {
            return;
        }
        settle(CmId.State.CONNECTED);
        if (!isActive) {
            id.post(new PendingEvent(RDMA_CM_EVENT_ESTABLISHED, 0));
            return;
        }
        id.setLocalPort(peer.localAddress().getPort());
        Attributes agreed = agreed();
        int type = isExternal && !adapter.isIwarp ? RDMA_CM_EVENT_CONNECT_RESPONSE : RDMA_CM_EVENT_ESTABLISHED;
        id.post(new PendingEvent(type, 0, event -> CmEvent.setPeer(event, peer, agreed)));
    }

    private void settle(CmId.State outcome) {
        id.state = outcome;
        if (qp != null) {
            qp.onSettled();
            // Programs read this member in place of a query.
            if (!isExternal && !qp.isDestroyed) {
                Qp.STATE.set(qp.address, QpTransitions.codeOf(qp.state()));
            }
        }
    }

    private Attributes agreed() {
        try {
            return queuePair.query();
        } catch (RdmaException | IllegalStateException closed) {
            return Attributes.none();
        }
    }

    private void onFailed(Failure failure) {
        if (id.state != CmId.State.CONNECTING) {
            return;
        }
        settle(CmId.State.ENDED);
        PendingEvent event = switch (failure.reason()) {
            case REFUSED -> rejected(REJ_INVALID_SERVICE_ID, ECONNREFUSED, failure);
            case REJECTED -> rejected(REJ_CONSUMER, ECONNREFUSED, failure);
            case CONNECTION_LOST -> rejected(REJ_TIMEOUT, ECONNRESET, failure);
            case UNREACHABLE -> new PendingEvent(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
            case NO_ROUTE -> new PendingEvent(RDMA_CM_EVENT_UNREACHABLE, -ENETUNREACH);
            default -> new PendingEvent(RDMA_CM_EVENT_CONNECT_ERROR, -EIO);
        };
        if (event.type() != RDMA_CM_EVENT_REJECTED && failure.reason() != Reason.CLOSED) {
            adapter.explanations.give("connecting with " + Addresses.format(requireNonNull(id.peer)) + " has failed: "
                    + failure.message());
        }
        id.post(event);
    }

    /** iWARP has no reasons of its own, and gives an error number. */
    private PendingEvent rejected(int reason, int errno, Failure failure) {
        return new PendingEvent(
                RDMA_CM_EVENT_REJECTED,
                adapter.isIwarp ? -errno : reason,
                event -> CmEvent.setPrivateData(event, failure.privateData()));
    }

    /** The queue pair has ended, or the program has reset or destroyed it. */
    void onEnded() {
        if (id.state == CmId.State.CONNECTING) {
            // The device may have connected it, with the event still on its way.
            queuePair
                    .peer()
                    .ifPresentOrElse(
                            this::onConnected, () -> onFailed(new Failure(Reason.CLOSED, "this side gave up")));
        }
        if (id.state == CmId.State.CONNECTED) {
            id.state = CmId.State.ENDED;
            id.post(new PendingEvent(RDMA_CM_EVENT_DISCONNECTED, 0));
            if (!adapter.isIwarp && !id.isDestroyed) {
                adapter.worker.newTask(this::onTimeWaitOver).scheduleAfter(TIME_WAIT);
            }
        }
    }

    private void onTimeWaitOver() {
        synchronized (adapter) {
            id.post(new PendingEvent(RDMA_CM_EVENT_TIMEWAIT_EXIT, 0));
        }
    }

    /** The queue pair may be in another connection by now. */
    void disconnect() {
        if (id.state != CmId.State.ENDED) {
            queuePair.disconnect();
            onEnded();
        }
    }

    void close() {
        disconnect();
        if (qp == null) {
            queuePair.close();
        }
    }

    private interface Handshake {
        void start(QueuePair queuePair) throws Refusal;
    }
}
