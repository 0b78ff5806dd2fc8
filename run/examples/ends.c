#include "ends.h"

struct ibv_context *open_device(void) {
    struct ibv_device **list = MADE(ibv_get_device_list(NULL));
    struct ibv_context *context = MADE(ibv_open_device(list[0]));
    ibv_free_device_list(list);
    return context;
}

struct end open_end(struct ibv_context *context) {
    struct end end = {.context = context ?: open_device(), .bytes = MADE(calloc(1, BYTES))};
    end.pd = MADE(ibv_alloc_pd(end.context));
    end.channel = MADE(ibv_create_comp_channel(end.context));
    end.cq = MADE(ibv_create_cq(end.context, 2 * DEPTH, end.bytes, end.channel, 0));
    end.mr = MADE(ibv_reg_mr(end.pd, end.bytes, BYTES, ALL_ACCESS | IBV_ACCESS_MW_BIND));
    return end;
}

struct ibv_qp_init_attr shape_of(struct end *end, enum ibv_qp_type type) {
    return (struct ibv_qp_init_attr){
        .send_cq = end->cq, .recv_cq = end->cq, .cap = {DEPTH, DEPTH, 2, 2, 64}, .qp_type = type};
}

void close_end(struct end *end) {
    OK(end->qp ? ibv_destroy_qp(end->qp) : 0);
    OK(ibv_dereg_mr(end->mr));
    OK(ibv_destroy_cq(end->cq));
    OK(ibv_destroy_comp_channel(end->channel));
    OK(ibv_dealloc_pd(end->pd));
    free(end->bytes);
}

struct ibv_ah_attr address_of(struct ibv_context *context) {
    struct ibv_ah_attr attr = {.is_global = 1, .port_num = 1, .grh.hop_limit = 1};
    OK(ibv_query_gid(context, 1, 0, &attr.grh.dgid));
    return attr;
}

void to_init(struct ibv_qp *qp) {
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY, .qp_access_flags = ALL_ACCESS};
    int own = qp->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
    OK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | own));
}

void connect_to(struct ibv_qp *qp, struct ibv_qp *peer) {
    connect_at(qp, address_of(peer->context), peer->qp_num);
}

void connect_at(struct ibv_qp *qp, struct ibv_ah_attr address, uint32_t number) {
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR,
                               .ah_attr = address,
                               .path_mtu = IBV_MTU_1024,
                               .dest_qp_num = number,
                               .max_dest_rd_atomic = 4,
                               .max_rd_atomic = 4,
                               .min_rnr_timer = 1,
                               .timeout = 20,
                               .retry_cnt = 7};
    int connected = qp->qp_type == IBV_QPT_UD ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    int reliable = qp->qp_type == IBV_QPT_RC ? ~0 : 0;
    int retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    to_init(qp);
    OK(ibv_modify_qp(qp, &attr,
                     IBV_QP_STATE | connected | (reliable & (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER))));
    attr.qp_state = IBV_QPS_RTS;
    OK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | (reliable & retries)));
}

void open_pair(struct end *a, struct end *b, enum ibv_qp_type type) {
    *a = open_end(NULL);
    *b = open_end(a->context);
    struct ibv_qp_init_attr shapes[] = {shape_of(a, type), shape_of(b, type)};
    a->qp = MADE(ibv_create_qp(a->pd, &shapes[0]));
    b->qp = MADE(ibv_create_qp(b->pd, &shapes[1]));
    connect_to(a->qp, b->qp);
    connect_to(b->qp, a->qp);
}

void close_pair(struct end *a, struct end *b) {
    close_end(a);
    close_end(b);
    OK(ibv_close_device(a->context));
}

struct ibv_sge element(struct end *end, size_t offset, uint32_t length) {
    return (struct ibv_sge){(uintptr_t)end->bytes + offset, length, end->mr->lkey};
}

int post_receive(struct end *end, uint64_t id, struct ibv_sge sge) {
    struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1}, *bad;
    return ibv_post_recv(end->qp, &wr, &bad);
}

int post(struct end *end, struct ibv_send_wr wr, struct ibv_sge sge) {
    struct ibv_send_wr *bad;
    wr.sg_list = &sge;
    wr.num_sge = 1;
    wr.send_flags |= IBV_SEND_SIGNALED;
    return ibv_post_send(end->qp, &wr, &bad);
}

struct ibv_send_wr rdma(enum ibv_wr_opcode opcode, struct end *peer, size_t offset) {
    return (struct ibv_send_wr){.opcode = opcode, .wr.rdma = {(uintptr_t)peer->bytes + offset, peer->mr->rkey}};
}

struct ibv_wc next_completion(struct ibv_cq *cq) {
    struct ibv_wc wc;
    int count;
    while ((count = ibv_poll_cq(cq, 1, &wc)) == 0) {
    }
    EQUAL(count, 1);
    return wc;
}

struct ibv_async_event next_event(struct ibv_context *context) {
    struct ibv_async_event event;
    CHECK(is_readable(context->async_fd, -1));
    OK(ibv_get_async_event(context, &event));
    ibv_ack_async_event(&event);
    return event;
}

bool is_readable(int descriptor, int milliseconds) {
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, milliseconds) == 1;
}
