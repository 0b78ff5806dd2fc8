// The queues that an ID owns. They are made by the plain verbs.
#include "cm.h"

// As IbvQp knows it. The device's own connection manager has the true attributes, so a step with these only changes
// the state that the program sees.
#define OF_CONNECTION_MANAGER 0xFFFFFF

static int datagram_mask(enum ibv_qp_state state) {
    return state == IBV_QPS_INIT  ? IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY
           : state == IBV_QPS_RTS ? IBV_QP_SQ_PSN
                                  : 0;
}

static int reliable_mask(enum ibv_qp_state state) {
    if (state == IBV_QPS_INIT)
        return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    if (state == IBV_QPS_RTR)
        return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
               IBV_QP_MIN_RNR_TIMER;
    return IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
}

EXPORT int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask) {
    if (!attr || !mask || attr->qp_state < IBV_QPS_INIT || attr->qp_state > IBV_QPS_RTS)
        return as_status(-EINVAL);
    if (as_status(CALL(RDMA_INIT_QP_ATTR, id)))
        return -1;
    *attr = (struct ibv_qp_attr){
        .qp_state = attr->qp_state,
        .path_mtu = id->route.path_rec ? id->route.path_rec->mtu : IBV_MTU_1024,
        .qkey = RDMA_UDP_QKEY,
        .dest_qp_num = OF_CONNECTION_MANAGER,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
        .ah_attr = {.grh = {.dgid = id->route.addr.addr.ibaddr.dgid, .hop_limit = 64}, .is_global = 1, .port_num = 1},
        .port_num = 1};
    *mask = IBV_QP_STATE | (id->qp_type == IBV_QPT_UD ? datagram_mask : reliable_mask)(attr->qp_state);
    return 0;
}

// A reliable queue pair goes on from INIT when it connects.
static int prepare(struct rdma_cm_id *id, struct ibv_qp *qp) {
    int error = 0, mask;
    for (int state = IBV_QPS_INIT; !error && state <= (id->qp_type == IBV_QPT_UD ? IBV_QPS_RTS : IBV_QPS_INIT);
         state++) {
        struct ibv_qp_attr attr = {.qp_state = state};
        error = rdma_init_qp_attr(id, &attr, &mask) ? errno : ibv_modify_qp(qp, &attr, mask);
    }
    return error;
}

// Gives the ID a completion queue with a channel, unless the program has named one. Returns false on failure.
static bool provide(struct rdma_cm_id *id, struct ibv_cq **named, uint32_t depth, struct ibv_comp_channel **channel,
                    struct ibv_cq **cq) {
    if (!*named && (*channel = ibv_create_comp_channel(id->verbs)))
        *named = *cq = ibv_create_cq(id->verbs, depth ? (int)depth : 1, id, *channel, 0);
    return *named;
}

static void withdraw(struct ibv_comp_channel **channel, struct ibv_cq **cq) {
    if (*cq)
        ibv_destroy_cq(*cq);
    if (*channel)
        ibv_destroy_comp_channel(*channel);
    *cq = NULL;
    *channel = NULL;
}

EXPORT void rdma_destroy_qp(struct rdma_cm_id *id) {
    if (CALL(CHECK_ID, id) < 0)
        return;
    if (id->qp)
        ibv_destroy_qp(id->qp);
    id->qp = NULL;
    withdraw(&id->send_cq_channel, &id->send_cq);
    withdraw(&id->recv_cq_channel, &id->recv_cq);
}

EXPORT int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *given) {
    if (as_status(CALL(RDMA_CREATE_QP, id)) || as_status(given && !id->qp ? 0 : -EINVAL))
        return -1;
    struct ibv_qp_init_attr_ex attr = *given;
    attr.pd = attr.comp_mask & IBV_QP_INIT_ATTR_PD && attr.pd ? attr.pd : id->pd;
    attr.comp_mask |= IBV_QP_INIT_ATTR_PD;
    attr.srq = attr.srq ?: id->srq;
    if (provide(id, &attr.send_cq, attr.cap.max_send_wr, &id->send_cq_channel, &id->send_cq) &&
        provide(id, &attr.recv_cq, attr.cap.max_recv_wr, &id->recv_cq_channel, &id->recv_cq))
        id->qp = ibv_create_qp_ex(id->verbs, &attr);
    int error = id->qp ? prepare(id, id->qp) : errno;
    if (error) {
        rdma_destroy_qp(id);
        return as_status(-error);
    }
    id->pd = attr.pd;
    given->cap = attr.cap;
    return 0;
}

// The extended attributes start as the plain ones do.
EXPORT int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *plain) {
    if (!plain)
        return as_status(-EINVAL);
    struct ibv_qp_init_attr_ex attr = {0};
    memcpy(&attr, plain, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
    attr.comp_mask = IBV_QP_INIT_ATTR_PD;
    attr.pd = pd;
    int status = rdma_create_qp_ex(id, &attr);
    plain->cap = attr.cap;
    return status;
}

EXPORT int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr) {
    if (as_status(CALL(RDMA_CREATE_SRQ, id)) || as_status(id->srq ? -EINVAL : 0))
        return -1;
    id->srq = ibv_create_srq(pd ?: id->pd, attr);
    return id->srq ? 0 : -1;
}

EXPORT int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr) {
    if (!attr || !(attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE))
        return as_status(-EINVAL);
    if (attr->srq_type != IBV_SRQT_BASIC)
        return as_status(-EOPNOTSUPP);
    return rdma_create_srq(id, attr->comp_mask & IBV_SRQ_INIT_ATTR_PD ? attr->pd : NULL,
                           (struct ibv_srq_init_attr *)attr);
}

EXPORT void rdma_destroy_srq(struct rdma_cm_id *id) {
    if (CALL(CHECK_ID, id) >= 0 && id->srq && ibv_destroy_srq(id->srq) == 0)
        id->srq = NULL;
}
