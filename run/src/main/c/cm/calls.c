// The calls on an ID that Java carries out.
#include "cm.h"

EXPORT int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *address) {
    return as_status(CALL(RDMA_BIND_ADDR, id, address));
}

// Nothing is sent for either step, so neither takes time.
EXPORT int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *source, struct sockaddr *destination,
                             int timeout) {
    return finish(id, CALL(RDMA_RESOLVE_ADDR, id, source, destination));
}

EXPORT int rdma_resolve_route(struct rdma_cm_id *id, int timeout) {
    return finish(id, CALL(RDMA_RESOLVE_ROUTE, id));
}

EXPORT int rdma_listen(struct rdma_cm_id *id, int backlog) {
    return as_status(CALL(RDMA_LISTEN, id));
}

EXPORT int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *param) {
    return finish(id, CALL(RDMA_CONNECT, id, param));
}

EXPORT int rdma_establish(struct rdma_cm_id *id) {
    return as_status(CALL(RDMA_ESTABLISH, id));
}

EXPORT int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *param) {
    return finish(id, CALL(RDMA_ACCEPT, id, param));
}

EXPORT int rdma_reject(struct rdma_cm_id *id, const void *data, uint8_t length) {
    return as_status(CALL(RDMA_REJECT, id, data, length));
}

EXPORT int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event) {
    return as_status(event == IBV_EVENT_COMM_EST ? CALL(RDMA_NOTIFY, id) : -EINVAL);
}

EXPORT int rdma_disconnect(struct rdma_cm_id *id) {
    return finish(id, CALL(RDMA_DISCONNECT, id));
}

EXPORT int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *group, void *context) {
    return finish(id, CALL(RDMA_JOIN_MULTICAST, id, group, false, context));
}

EXPORT int rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *attr, void *context) {
    if (!attr || attr->comp_mask != (RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS) ||
        attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
        return as_status(-EINVAL);
    bool only_sends = attr->join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;
    return finish(id, CALL(RDMA_JOIN_MULTICAST, id, attr->addr, only_sends, context));
}

EXPORT int rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *group) {
    return as_status(CALL(RDMA_LEAVE_MULTICAST, id, group));
}

// Each option of an ID is one byte, or an int.
EXPORT int rdma_set_option(struct rdma_cm_id *id, int level, int option, void *value, size_t length) {
    bool is_int = option == RDMA_OPTION_ID_REUSEADDR || option == RDMA_OPTION_ID_AFONLY;
    if (level != RDMA_OPTION_ID)
        return as_status(-EOPNOTSUPP);
    if (!value || length != (is_int ? sizeof(int) : 1))
        return as_status(-EINVAL);
    return as_status(CALL(RDMA_SET_OPTION, id, option, is_int ? *(int *)value : *(uint8_t *)value));
}

// Both families have the port in one place.
EXPORT __be16 rdma_get_src_port(struct rdma_cm_id *id) {
    return id->route.addr.src_sin.sin_port;
}

EXPORT __be16 rdma_get_dst_port(struct rdma_cm_id *id) {
    return id->route.addr.dst_sin.sin_port;
}
