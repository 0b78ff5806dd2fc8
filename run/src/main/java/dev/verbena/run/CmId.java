package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EOPNOTSUPP;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ADDR_ERROR;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ADDR_RESOLVED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ROUTE_RESOLVED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_PS_TCP;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_PS_UDP;
import static java.util.Objects.requireNonNull;

import dev.verbena.ConnectRequest;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmId;
import dev.verbena.rdmacore.ffi.Gid;
import dev.verbena.rdmacore.ffi.SocketAddresses;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** An {@code rdma_cm_id}: its state, its addresses and its events. The {@link Adapter} guards it, and the parts that it has for each role. */
final class CmId extends IbvObject {
    /** As {@code ID_BYTES} in {@code cm/cm.h}. */
    static final int BYTES = 1024;

    private static final int DEFAULT_PKEY = 0xFFFF;

    final CmVerbs cm;
    final int portSpace;
    final CmDatagrams datagrams = new CmDatagrams(this);

    State state = State.IDLE;
    boolean isIpv6Only;

    @Nullable
    InetSocketAddress local;

    @Nullable
    InetSocketAddress peer;

    @Nullable
    CmListener listener;

    @Nullable
    CmConnection connection;

    /** Set while it is {@link State#REQUESTED}. */
    @Nullable
    ConnectRequest request;

    /** Where {@link #request} has come in. */
    private @Nullable CmListener requestedAt;

    private final ArrayDeque<PendingEvent> pending = new ArrayDeque<>(2);
    private CmChannel channel;

    CmId(CmVerbs cm, long address, CmChannel channel, long userContext, int portSpace) throws Refusal {
        super(channel.context, address, channel);
        if (portSpace != RDMA_PS_TCP && portSpace != RDMA_PS_UDP) {
            throw new Refusal(EOPNOTSUPP, "the only port spaces are RDMA_PS_TCP and RDMA_PS_UDP");
        }
        this.cm = cm;
        this.channel = channel;
        this.portSpace = portSpace;
        RdmaCmId.VERBS.set(address, 0);
        RdmaCmId.CHANNEL.set(address, channel.address);
        RdmaCmId.CONTEXT.set(address, userContext);
        RdmaCmId.PS.set(address, portSpace);
        RdmaCmId.QP_TYPE.set(address, isForDatagrams() ? IBV_QPT_UD : IBV_QPT_RC);
    }

    boolean isForDatagrams() {
        return portSpace == RDMA_PS_UDP;
    }

    boolean isSynchronous() {
        return channel.isOfSynchronousId();
    }

    void require(State... allowed) throws Refusal {
        if (!List.of(allowed).contains(state)) {
            throw Refusal.invalid("the ID is " + state.text + ", and must be "
                    + Arrays.stream(allowed).map(each -> each.text).collect(Collectors.joining(" or ")));
        }
    }

    /** Returns the queue pair that {@code rdma_create_qp} has given it. */
    @Nullable
    IbvQp qp() throws Refusal {
        long qp = RdmaCmId.QP.get(address);
        return qp == 0 ? null : adapter.qps.get(qp);
    }

    void setLocal(InetSocketAddress own) throws Refusal, RdmaException {
        local = own;
        SocketAddresses.write(own, RdmaCmId.SOURCE.address(address));
        if (!own.getAddress().isAnyLocalAddress() && RdmaCmId.VERBS.get(address) == 0) {
            RdmaCmId.PD.set(address, cm.defaultPd(context).address);
            RdmaCmId.VERBS.set(address, context.address);
            RdmaCmId.PORT_NUM.set(address, 1);
            RdmaCmId.PKEY.set(address, DEFAULT_PKEY);
            Gid.write(adapter.address, RdmaCmId.SGID.in(address));
        }
    }

    /** The device chooses a client's port only as it connects. */
    void setLocalPort(int port) {
        local = new InetSocketAddress(requireNonNull(local).getAddress(), port);
        SocketAddresses.write(local, RdmaCmId.SOURCE.address(address));
    }

    void setPeer(InetSocketAddress other) {
        peer = other;
        SocketAddresses.write(other, RdmaCmId.DESTINATION.address(address));
        Gid.write(other.getAddress(), RdmaCmId.DGID.in(address));
    }

    void bind(InetSocketAddress wanted) throws Refusal, RdmaException {
        require(State.IDLE);
        listener = new CmListener(this, wanted);
        state = State.BOUND;
        setLocal(listener.local);
    }

    void listen() throws Refusal, RdmaException {
        if (state == State.IDLE) {
            bind(new InetSocketAddress(Inet4Address.ofLiteral("0.0.0.0"), 0));
        }
        require(State.BOUND, State.LISTENING);
        state = State.LISTENING;
    }

    void resolveAddress(@Nullable InetSocketAddress source, InetSocketAddress destination)
            throws Refusal, RdmaException {
        require(State.IDLE, State.BOUND);
        InetSocketAddress from = state == State.BOUND ? local : source;
        if (from != null) {
            cm.routes.requireUsable(from.getAddress());
        }
        InetSocketAddress to = CmRoutes.withoutWildcard(destination);
        InetAddress routed;
        try {
            routed = cm.routes.sourceFor(to);
        } catch (Refusal noRoute) {
            adapter.explanations.give("rdma_resolve_addr: " + noRoute.getMessage());
            post(new PendingEvent(RDMA_CM_EVENT_ADDR_ERROR, -noRoute.errno));
            return;
        }
        closeListener();
        boolean isChosen = from != null && !from.getAddress().isAnyLocalAddress();
        setLocal(isChosen ? requireNonNull(from) : new InetSocketAddress(routed, from == null ? 0 : from.getPort()));
        setPeer(to);
        state = State.ADDRESS_RESOLVED;
        post(new PendingEvent(RDMA_CM_EVENT_ADDR_RESOLVED, 0));
    }

    void resolveRoute() throws Refusal {
        require(State.ADDRESS_RESOLVED);
        state = State.ROUTE_RESOLVED;
        post(new PendingEvent(RDMA_CM_EVENT_ROUTE_RESOLVED, 0));
    }

    void reject(byte[] privateData) throws Refusal {
        require(State.REQUESTED);
        requireNonNull(request).reject(privateData);
        decided(State.ENDED);
    }

    void decided(State next) {
        request = null;
        state = next;
        requireNonNull(requestedAt).countUndecided(-1);
        requestedAt = null;
    }

    void post(PendingEvent event) {
        if (!isDestroyed) {
            pending.add(event);
            channel.events.add(this, 0);
        }
    }

    int pendingEvents() {
        return pending.size();
    }

    PendingEvent takeEvent() {
        return pending.remove();
    }

    /** Creates the ID for a request that has come to this listener. */
    CmId newFor(ConnectRequest arrived, long at) throws Refusal, RdmaException {
        CmId id = new CmId(cm, at, channel, RdmaCmId.CONTEXT.get(address), portSpace);
        id.setLocal(requireNonNull(listener).localFor(arrived.peer()));
        id.setPeer(listener.peerFor(arrived.peer()));
        id.request = arrived;
        id.requestedAt = listener;
        listener.countUndecided(1);
        id.state = State.REQUESTED;
        return id;
    }

    void migrateTo(CmChannel other) {
        channel.events.drop(this);
        channel = other;
        useOnly(List.of(other));
        RdmaCmId.CHANNEL.set(address, other.address);
        pending.forEach(_ -> other.events.add(this, 0));
    }

    private void closeListener() {
        if (listener != null) {
            listener.close();
            listener = null;
        }
    }

    @Override
    void release() {
        channel.events.drop(this);
        for (PendingEvent event : pending) {
            ConnectRequest unseen = event.request();
            if (unseen != null) {
                unseen.reject(new byte[0]);
            }
        }
        pending.clear();
        closeListener();
        datagrams.leaveAll();
        if (request != null) {
            request.reject(new byte[0]);
            decided(State.ENDED);
        }
        if (connection != null) {
            connection.close();
        }
    }

    @Override
    String acknowledgingCall() {
        return "rdma_ack_cm_event";
    }

    @Override
    public String toString() {
        return "rdma_cm_id";
    }

    enum State {
        IDLE("new"),
        BOUND("bound"),
        LISTENING("listening"),
        ADDRESS_RESOLVED("past rdma_resolve_addr"),
        ROUTE_RESOLVED("past rdma_resolve_route"),
        REQUESTED("that of an undecided request"),
        CONNECTING("connecting"),
        CONNECTED("connected"),
        ENDED("done with its connection or request");

        private final String text;

        State(String text) {
            this.text = text;
        }
    }
}
