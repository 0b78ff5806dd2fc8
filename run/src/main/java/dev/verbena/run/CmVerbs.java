package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EINVAL;
import static dev.verbena.rdmacore.ffi.Constants.EISCONN;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_OPTION_ID_AFONLY;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_OPTION_ID_REUSEADDR;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_OPTION_ID_TOS;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static java.util.Objects.requireNonNull;

import dev.verbena.CompletionQueue;
import dev.verbena.ConnectRequest;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmId;
import org.jspecify.annotations.Nullable;

/** Carries each call of librdmacm to its object, under the lock of the {@link Adapter}. The arguments are those that the files in {@code cm} pass. */
final class CmVerbs {
    /** Of IDs, of channels, and of events that are not acknowledged. */
    private static final int LIMIT = 1 << 16;

    private static final int CHANNEL_BYTES = 64;

    /** What a call returns if an event will tell how it has ended. A synchronous ID then waits for that. */
    private static final long EVENT_FOLLOWS = 1;

    final CmRoutes routes;
    final ObjectTable<CmChannel> channels;
    final ObjectTable<CmId> ids;
    final ObjectTable<CmEvent> events;

    private final Adapter adapter;
    private @Nullable IbvPd defaultPd;
    private @Nullable CompletionQueue unusedCompletions;

    CmVerbs(Adapter adapter) {
        this.adapter = adapter;
        routes = new CmRoutes(adapter);
        channels = new ObjectTable<>("rdma_event_channel", adapter.space, LIMIT, CHANNEL_BYTES);
        ids = new ObjectTable<>("rdma_cm_id", adapter.space, LIMIT, CmId.BYTES);
        events = new ObjectTable<>("rdma_cm_event", adapter.space, LIMIT, CmEvent.BYTES);
    }

    long call(Verb verb, long a, long b, long c, long d) throws Refusal, RdmaException {
        return switch (verb) {
            case RDMA_CREATE_EVENT_CHANNEL -> channels.create(at -> new CmChannel(adapter.context(a), at, (int) b));
            case RDMA_CREATE_ID -> ids.create(at -> new CmId(this, at, channels.get(a), b, (int) c));
            case RDMA_GET_CM_EVENT -> nextEvent(channels.getWaitedOn(a, d != 0));
            default -> call(verb, ids.get(a), b, c, d);
        };
    }

    private long call(Verb verb, CmId id, long b, long c, long d) throws Refusal, RdmaException {
        switch (verb) {
            case RDMA_RESOLVE_ADDR -> {
                boolean hasSource = b != 0 && MEMORY.get(JAVA_SHORT, b) != 0;
                id.resolveAddress(hasSource ? CmRoutes.read(b, "src_addr") : null, CmRoutes.read(c, "dst_addr"));
            }
            case RDMA_RESOLVE_ROUTE -> id.resolveRoute();
            case RDMA_JOIN_MULTICAST ->
                id.datagrams.join(CmRoutes.read(b, "addr").getAddress(), c != 0, d);
            case RDMA_CONNECT -> {
                if (id.isForDatagrams()) {
                    id.datagrams.lookUp(b);
                } else {
                    CmConnection.connect(id, b);
                }
            }
            case RDMA_ACCEPT -> {
                if (id.isForDatagrams()) {
                    id.datagrams.answer(b);
                    return 0;
                }
                CmConnection.accept(id, b);
            }
            case RDMA_DISCONNECT -> {
                return disconnect(id);
            }
            default -> {
                callWithoutEvent(verb, id, b, c);
                return 0;
            }
        }
        return EVENT_FOLLOWS;
    }

    private void callWithoutEvent(Verb verb, CmId id, long b, long c) throws Refusal, RdmaException {
        switch (verb) {
            case RDMA_BIND_ADDR -> id.bind(CmRoutes.read(b, "addr"));
            case RDMA_LISTEN -> id.listen();
            case RDMA_REJECT -> id.reject(CmEvent.bytesAt(b, (int) c));
            case RDMA_LEAVE_MULTICAST ->
                id.datagrams.leave(CmRoutes.read(b, "addr").getAddress());
            case RDMA_MIGRATE_ID -> id.migrateTo(channels.get(b));
            case RDMA_SET_OPTION -> setOption(id, (int) b, (int) c);
            case RDMA_GET_REQUEST -> id.require(CmId.State.LISTENING);
            // The device has sent the RTU already, and takes a first packet for one by itself.
            case RDMA_ESTABLISH -> id.require(CmId.State.CONNECTED, CmId.State.ENDED);
            case RDMA_NOTIFY -> {
                if (id.state == CmId.State.CONNECTED) {
                    throw Refusal.ordinary(EISCONN, "the ID is connected");
                }
                id.require(CmId.State.CONNECTING);
            }
            case RDMA_CREATE_QP, RDMA_CREATE_SRQ, RDMA_INIT_QP_ATTR -> {
                if (RdmaCmId.VERBS.get(id.address) == 0) {
                    throw Refusal.invalid(
                            "the ID has no device yet; resolve an address, or bind it to one that is no wildcard");
                }
            }
            default -> throw new AssertionError(verb);
        }
    }

    private static long disconnect(CmId id) throws Refusal {
        if (id.connection != null) {
            id.connection.disconnect();
            return id.pendingEvents() > 0 ? EVENT_FOLLOWS : 0;
        }
        IbvQp qp = id.qp();
        if (qp != null) {
            qp.queuePair.abort();
        }
        throw Refusal.ordinary(EINVAL, "the ID has no connection");
    }

    private void setOption(CmId id, int option, int value) throws Refusal {
        if (option == RDMA_OPTION_ID_AFONLY && (adapter.hasOwnAddress || value == 0)) {
            id.require(CmId.State.IDLE);
            id.isIpv6Only = value != 0;
        } else if (option != RDMA_OPTION_ID_REUSEADDR && option != RDMA_OPTION_ID_TOS) {
            // A port is free again at once, and a type of service is accepted as a traffic class is.
            throw Refusal.unsupported("option " + option);
        }
    }

    private long nextEvent(CmChannel channel) throws Refusal, RdmaException {
        CmId source = (CmId) requireNonNull(channel.events.take().source());
        PendingEvent event = source.takeEvent();
        ConnectRequest request = event.request();
        try {
            CmId subject = request == null ? source : ids.get(ids.create(at -> source.newFor(request, at)));
            return events.create(at -> new CmEvent(at, source, subject, event));
        } catch (Refusal | RdmaException | RuntimeException e) {
            source.countEvents(-1);
            throw e;
        }
    }

    /** Returns the domain of the IDs for which the program names none. */
    IbvPd defaultPd(IbvContext context) throws Refusal, RdmaException {
        if (defaultPd == null || defaultPd.isDestroyed) {
            defaultPd = adapter.pds.get(adapter.pds.create(at -> new IbvPd(context, at)));
            defaultPd.createdAt = null;
        }
        return defaultPd;
    }

    @Nullable
    IbvQp findQp(int number) {
        return adapter.qpsByNumber.get(number);
    }

    /** Returns one for a connection that carries no data. */
    QueuePair newIdleQueuePair() throws RdmaException {
        if (unusedCompletions == null) {
            unusedCompletions = adapter.device.createCompletionQueue(1);
        }
        return adapter.device
                .defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(unusedCompletions)
                        .withDepths(1, 1)
                        .withEvents(adapter.asyncEvents.queue));
    }
}
