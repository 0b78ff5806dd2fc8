package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_CQ_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_DEVICE_FATAL;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_PORT_ACTIVE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_PORT_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_SRQ_LIMIT_REACHED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_1;
import static java.util.Objects.requireNonNull;

import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.VerbsStructs.AsyncEvent;
import dev.verbena.run.guard.Range;
import org.jspecify.annotations.Nullable;

/** Carries each verb to its object. The arguments are those that {@code verbs.c} passes. Thread-safe. */
final class Verbs {
    final Adapter adapter;

    /** Most programs never need it. Guarded by the adapter. */
    private @Nullable CmVerbs cm;

    Verbs(Adapter adapter) {
        this.adapter = adapter;
    }

    private CmVerbs cm() {
        synchronized (adapter) {
            if (cm == null) {
                cm = new CmVerbs(adapter);
            }
            return cm;
        }
    }

    /** Returns the verb's result, which is 0 unless it has one. */
    long call(Verb verb, long a, long b, long c, long d, long e) throws Refusal, RdmaException, InterruptedException {
        switch (verb) {
            case POLL_CQ -> {
                return adapter.cqs.get(a).poll((int) b, c);
            }
            case POST_SEND -> adapter.qps.get(a).sends.post(b, c);
            case POST_RECV -> adapter.qps.get(a).receives().post(b, c);
            case POST_SRQ_RECV -> adapter.srqs.get(a).receives.post(b, c);
            case POST_BATCH -> adapter.qps.get(a).sends.postBatch(b);
            default -> {
                return callSeldom(verb, a, b, c, d, e);
            }
        }
        return 0;
    }

    private long callSeldom(Verb verb, long a, long b, long c, long d, long e)
            throws Refusal, RdmaException, InterruptedException {
        switch (verb) {
            case BIND_MW -> adapter.qps.get(a).sends.postWhole(b, IBV_MW_TYPE_1);
            case BEGIN_BATCH -> adapter.qps.get(a).sends.onBatchBegun();
            case FREE -> requireNonNull(adapter.guard).memory().onFreed(new Range(a, b), c != 0);
            case OPEN_DEVICE -> adapter.context(a);
            case QUERY_DEVICE, QUERY_GID -> {}
            case QUERY_PORT -> {
                return adapter.asyncEvents.isPortDown ? 1 : 0;
            }
            case GET_MR_ACCESS -> {
                return adapter.mrs.get(a).registration.access();
            }
            case REQ_NOTIFY_CQ -> adapter.cqs.get(a).requestNotification((int) b != 0);
            case GET_CQ_EVENT -> adapter.channels.getWaitedOn(a, d != 0).getEvent(b, c);
            case ACK_CQ_EVENTS -> adapter.cqs.getEvenIfDestroyed(a).countEvents(-b);
            case GET_ASYNC_EVENT -> adapter.context(a).getAsyncEvent(b);
            case ACK_ASYNC_EVENT -> acknowledge(Refusal.requirePointer(a, "event"));
            case INIT_AH_FROM_WC -> AhAttributes.fillFromCompletion((int) b, c, d, e);
            case DEALLOC_PD -> destroy(adapter.pds, a);
            case DEREG_MR -> destroy(adapter.mrs, a);
            case DEALLOC_MW -> destroy(adapter.mws, a);
            case DESTROY_AH -> destroy(adapter.ahs, a);
            case DESTROY_COMP_CHANNEL -> destroy(adapter.channels, a);
            case DESTROY_CQ -> destroy(adapter.cqs, a);
            case DESTROY_SRQ -> destroy(adapter.srqs, a);
            case DESTROY_QP -> destroy(adapter.qps, a);
            case RDMA_DESTROY_EVENT_CHANNEL -> destroy(cm().channels, a);
            case CHECK_ID -> cm().ids.get(a);
            case RDMA_DESTROY_ID -> destroy(cm().ids, a);
            case RDMA_ACK_CM_EVENT -> destroy(cm().events, a);
            case EXIT -> adapter.onExit();
            default -> {
                if (verb == Verb.MODIFY_QP) {
                    adapter.qps.get(a).awaitAccepted();
                }
                synchronized (adapter) {
                    return verb.isOfCm() ? cm().call(verb, a, b, c, d) : change(verb, a, b, c, d, e);
                }
            }
        }
        return 0;
    }

    private void acknowledge(long event) throws Refusal {
        ObjectTable<?> table = switch (AsyncEvent.EVENT_TYPE.get(event)) {
            case IBV_EVENT_CQ_ERR -> adapter.cqs;
            case IBV_EVENT_SRQ_LIMIT_REACHED -> adapter.srqs;
            case IBV_EVENT_PORT_ERR, IBV_EVENT_PORT_ACTIVE, IBV_EVENT_DEVICE_FATAL -> null;
            default -> adapter.qps;
        };
        if (table != null) {
            table.getEvenIfDestroyed(AsyncEvent.ELEMENT.get(event)).countEvents(-1);
        }
    }

    /** The object's address is not used again while the program has an event for it. */
    private void destroy(ObjectTable<?> table, long address) throws Refusal, InterruptedException {
        IbvObject object;
        synchronized (adapter) {
            object = table.get(address);
            object.requireUnused();
            object.destroy();
        }
        object.awaitAcknowledgements();
        synchronized (adapter) {
            object.retire();
        }
    }

    private long change(Verb verb, long a, long b, long c, long d, long e) throws Refusal, RdmaException {
        switch (verb) {
            case REREG_MR -> adapter.mrs.get(a).reregister((int) (b >>> Integer.SIZE), (int) b, c, d, e);
            case RESIZE_CQ -> adapter.cqs.get(a).resize((int) b);
            case MODIFY_SRQ -> adapter.srqs.get(a).modify(b, (int) c);
            case QUERY_SRQ -> adapter.srqs.get(a).query(b);
            case MODIFY_QP -> adapter.qps.get(a).modify(b, (int) c);
            case QUERY_QP -> adapter.qps.get(a).query(b, c);
            case ATTACH_MCAST -> adapter.qps.get(a).attach(AhAttributes.groupAt(adapter, b));
            case DETACH_MCAST -> adapter.qps.get(a).detach(AhAttributes.groupAt(adapter, b));
            case CLOSE_DEVICE -> adapter.closeContext(a);
            default -> {
                return create(verb, a, b, c, d, e);
            }
        }
        return 0;
    }

    private long create(Verb verb, long a, long b, long c, long d, long e) throws Refusal, RdmaException {
        return switch (verb) {
            case ALLOC_PD -> adapter.pds.create(at -> new IbvPd(adapter.context(a), at));
            case REG_MR -> adapter.mrs.create(at -> new IbvMr(at, adapter.pds.get(a), b, c, d, (int) e));
            case ALLOC_MW -> adapter.mws.create(at -> new IbvMw(at, adapter.pds.get(a), (int) b));
            case CREATE_AH -> adapter.ahs.create(at -> new IbvAh(at, adapter.pds.get(a), b));
            case CREATE_COMP_CHANNEL ->
                adapter.channels.create(at -> new IbvCompChannel(adapter.context(a), at, (int) b));
            case CREATE_CQ -> {
                IbvCompChannel channel = d == 0 ? null : adapter.channels.get(d);
                yield adapter.cqs.create(at -> new IbvCq(adapter.context(a), at, (int) b, c, channel, (int) e));
            }
            case CREATE_SRQ -> adapter.srqs.create(at -> new IbvSrq(at, adapter.pds.get(a), b));
            case CREATE_QP -> adapter.qps.create(at -> IbvQp.create(at, adapter.pds.get(a), b));
            case ALLOCATE_BATCH -> adapter.qps.get(a).allocateBatch(b);
            default -> throw new AssertionError(verb);
        };
    }
}
