package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EADDRINUSE;
import static dev.verbena.rdmacore.ffi.Constants.EADDRNOTAVAIL;
import static dev.verbena.rdmacore.ffi.Constants.ETIMEDOUT;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ESTABLISHED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_MULTICAST_ERROR;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_MULTICAST_JOIN;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_UNREACHABLE;
import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.CmStructs.ConnParam;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmEvent;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmId;
import dev.verbena.rdmacore.ffi.CmStructs.UdParam;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The look-ups and multicast groups of an ID for datagrams. The {@link Adapter} guards it. */
final class CmDatagrams {
    // The statuses in a SIDR_REP.
    private static final int SIDR_UNSUPPORTED = 1;
    private static final int SIDR_REJECT = 2;

    private final CmId id;

    /** By the addresses that the program has named. */
    private final Map<InetAddress, Membership> groups = new HashMap<>(0);

    CmDatagrams(CmId id) {
        this.id = id;
    }

    void lookUp(long param) throws Refusal {
        id.require(CmId.State.ROUTE_RESOLVED);
        Device device = id.adapter.device;
        byte[] data = CmEvent.privateDataOf(param);
        device.capabilities().require(Feature.DATAGRAMS);
        Refusal.requireAtMost(
                data.length, (int) device.capabilities().limit(Limit.LOOK_UP_PRIVATE_DATA), "private_data_len");
        ConnectParameters parameters =
                ConnectParameters.defaults().withTimeout(CmConnection.TIMEOUT).withPrivateData(data);
        EventQueue answers = id.adapter.worker.createEventQueue(this::onAnswer);
        id.cm.routes.whenListening(id, target -> device.connectionManager().startLookUp(target, parameters, answers));
        id.state = CmId.State.CONNECTING;
    }

    private void onAnswer(Event answer) {
        synchronized (id.adapter) {
            id.state = CmId.State.ENDED;
            if (answer instanceof Event.ServiceFound(DatagramService service)) {
                id.post(new PendingEvent(RDMA_CM_EVENT_ESTABLISHED, 0, event -> {
                    CmEvent.setPrivateData(event, service.privateData());
                    CmEvent.setDestination(
                            event, service.address().getAddress(), service.queuePair(), service.queueKey());
                }));
            } else if (answer instanceof Event.LookUpFailed(InetSocketAddress _, Failure failure)) {
                int status = switch (failure.reason()) {
                    case REFUSED -> SIDR_UNSUPPORTED;
                    case REJECTED -> SIDR_REJECT;
                    default -> -ETIMEDOUT;
                };
                id.post(new PendingEvent(
                        RDMA_CM_EVENT_UNREACHABLE,
                        status,
                        event -> CmEvent.setPrivateData(event, failure.privateData())));
            }
        }
    }

    void answer(long param) throws Refusal {
        id.require(CmId.State.REQUESTED);
        IbvQp own = id.qp();
        IbvQp qp = own != null || param == 0 ? own : id.cm.findQp(ConnParam.QP_NUM.get(param));
        if (qp == null) {
            throw Refusal.invalid("the ID has no queue pair; call rdma_create_qp, or name one in conn_param");
        }
        requireNonNull(id.request).answer(qp.queuePair, CmEvent.privateDataOf(param));
        id.decided(CmId.State.ENDED);
    }

    void join(InetAddress group, boolean onlySends, long userContext) throws Refusal {
        id.adapter.device.capabilities().require(Feature.MULTICAST);
        id.require(CmId.State.BOUND, CmId.State.ADDRESS_RESOLVED);
        if (!id.isForDatagrams() || RdmaCmId.VERBS.get(id.address) == 0 || !group.isMulticastAddress()) {
            throw Refusal.invalid(
                    "it needs a multicast address, and an ID of RDMA_PS_UDP that is bound to more than the wildcard");
        }
        Membership membership = new Membership(AhAttributes.groupFor(id.adapter, group));
        if (groups.putIfAbsent(group, membership) != null) {
            throw new Refusal(EADDRINUSE, "the ID has joined " + Addresses.format(group) + " already");
        }
        id.post(new PendingEvent(RDMA_CM_EVENT_MULTICAST_JOIN, 0, event -> {
            CmEvent.setDestination(event, group, Destination.MULTICAST, DatagramService.STANDARD_QUEUE_KEY);
            UdParam.PRIVATE_DATA.set(RdmaCmEvent.UD.address(event), userContext);
            if (!onlySends && membership.equals(groups.get(group))) {
                attach(membership, event);
            }
        }));
    }

    /** As the man page says, this happens when the program gets the event, so it may create the queue pair after joining. */
    private void attach(Membership membership, long event) {
        try {
            IbvQp qp = id.qp();
            if (qp != null) {
                qp.attach(membership.group);
                membership.qp = qp;
            }
        } catch (Refusal | RdmaException e) {
            id.adapter.explanations.give("rdma_join_multicast: " + e.getMessage());
            RdmaCmEvent.EVENT.set(event, RDMA_CM_EVENT_MULTICAST_ERROR);
            RdmaCmEvent.STATUS.set(event, -(e instanceof Refusal refusal ? refusal.errno : EADDRNOTAVAIL));
        }
    }

    void leave(InetAddress group) throws Refusal {
        Membership membership = groups.remove(group);
        if (membership == null) {
            throw new Refusal(EADDRNOTAVAIL, "the ID has not joined " + Addresses.format(group));
        }
        membership.detach();
    }

    void leaveAll() {
        groups.values().forEach(Membership::detach);
        groups.clear();
    }

    private static final class Membership {
        final InetAddress group;

        @Nullable
        IbvQp qp;

        Membership(InetAddress group) {
            this.group = group;
        }

        void detach() {
            try {
                if (qp != null && !qp.isDestroyed) {
                    qp.detach(group);
                }
            } catch (Refusal | RdmaException programHasDetachedIt) {
                // It is out of the group either way.
            }
        }
    }
}
