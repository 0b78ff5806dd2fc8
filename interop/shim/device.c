// What the device says of itself, and the objects that it only limits.
#include "shim.h"

// rxe registers no more, whatever it reports. On siw the same limit keeps the guest small.
static const uint64_t LARGEST_REGION = (1 << 30) - 4096;

struct ibv_device **ibv_get_device_list(int *count) {
    struct ibv_device **list = real.ibv_get_device_list(count);
    if (list && list[0] && profile->transport == IBV_TRANSPORT_UNSPECIFIED) {
        list[0]->node_type = IBV_NODE_UNSPECIFIED;
        list[0]->transport_type = IBV_TRANSPORT_UNSPECIFIED;
        list[1] = NULL;
        if (count) {
            *count = 1;
        }
    }
    return list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    if (device->transport_type != profile->transport) {
        die(profile->name, is_iwarp() ? "this profile needs siw" : "this profile needs rxe");
    }
    struct ibv_context *context = real.ibv_open_device(device);
    if (!context) {
        return NULL;
    }
    lock();
    if (!real.ops.post_send) {
        real.ops = context->ops;
    }
    unlock();
    context->ops.post_send = post_send;
    context->ops.post_recv = post_receive;
    context->ops.poll_cq = poll_completions;
    context->ops.req_notify_cq = request_notification;
    context->ops.alloc_mw = allocate_window;
    context->ops.bind_mw = bind_window;
    context->ops.dealloc_mw = free_window;
    return context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr) {
    int error = real.ibv_query_device(context, attr);
    if (error) {
        return error;
    }
    attr->vendor_id = profile->vendor_id;
    attr->device_cap_flags = profile->capabilities;
    attr->max_mr_size = LARGEST_REGION;
    attr->max_qp_wr = MIN(attr->max_qp_wr, profile->max_qp_wr);
    attr->max_sge = MIN(attr->max_sge, profile->max_sge);
    attr->max_sge_rd = MIN(attr->max_sge_rd, profile->max_sge_rd);
    attr->max_cqe = MIN(attr->max_cqe, profile->max_cqe);
    attr->max_qp_rd_atom = MIN(attr->max_qp_rd_atom, profile->max_ird);
    attr->max_qp_init_rd_atom = MIN(attr->max_qp_init_rd_atom, profile->max_ord);
    attr->max_srq_wr = MIN(attr->max_srq_wr, profile->max_qp_wr);
    attr->max_srq_sge = MIN(attr->max_srq_sge, profile->max_sge);
    attr->max_mw = profile->reports_max_mw ? attr->max_mr : 0;
    if (!profile->has_atomics) {
        attr->atomic_cap = IBV_ATOMIC_NONE;
    }
    if (!profile->has_multicast) {
        attr->max_mcast_grp = attr->max_mcast_qp_attach = attr->max_total_mcast_qp_attach = 0;
    }
    if (!profile->has_shared_receives) {
        attr->max_srq = attr->max_srq_wr = attr->max_srq_sge = 0;
    }
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *compatible) {
    int error = real.ibv_query_port(context, port, compatible);
    if (!error) {
        // The older structure is the start of the newer.
        struct ibv_port_attr *attr = (struct ibv_port_attr *)compatible;
        attr->max_msg_sz = MIN(attr->max_msg_sz, profile->max_message);
    }
    return error;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *user, struct ibv_comp_channel *channel,
                             int vector) {
    return entries > profile->max_cqe ? refuse(EINVAL) : real.ibv_create_cq(context, entries, user, channel, vector);
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init) {
    if (!profile->has_shared_receives) {
        return refuse(EOPNOTSUPP);
    }
    if (init->attr.max_wr > (uint32_t)profile->max_qp_wr || init->attr.max_sge > (uint32_t)profile->max_sge) {
        return refuse(EINVAL);
    }
    return real.ibv_create_srq(pd, init);
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid) {
    return profile->has_multicast ? real.ibv_attach_mcast(qp, gid, lid) : EOPNOTSUPP;
}
