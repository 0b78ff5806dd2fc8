/* libibverbs and librdmacm with one device that does no work. Each send completes at once, and a poll yields one. */
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#define EXPORT(name, version) __attribute__((symver(#name "@@" version)))
#define VERBS(name) EXPORT(name, "IBVERBS_1.1")
#define SUCCEEDS(name, version)                                                                                        \
    EXPORT(name, version) int nothing_##name(void) {                                                                   \
        return 0;                                                                                                      \
    }
#define MAKES(name, type)                                                                                              \
    VERBS(name) void *nothing_##name(void) {                                                                           \
        return make(sizeof(type));                                                                                     \
    }
#define RING 4096

static uint64_t ids[RING];
static unsigned posted, polled;

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    for (; wr; wr = wr->next)
        ids[posted++ % RING] = wr->wr_id;
    return 0;
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc) {
    if (polled == posted)
        return 0;
    wc->wr_id = ids[polled++ % RING];
    wc->status = IBV_WC_SUCCESS;
    return 1;
}

static struct ibv_device device = {.name = "nothing0"};
static struct ibv_device *devices[] = {&device, NULL};
static struct ibv_context context = {.device = &device, .ops = {.post_send = post_send, .poll_cq = poll_cq}};

/* Each of these structures starts with its context. */
static void *make(size_t size) {
    struct ibv_context **object = calloc(1, size);
    *object = &context;
    return object;
}

VERBS(ibv_get_device_list) void *list(void) {
    return devices;
}
VERBS(ibv_port_state_str) const char *state(void) {
    return "active";
}

VERBS(ibv_open_device) void *open_device(void) {
    context.async_fd = eventfd(0, 0);
    return &context;
}

VERBS(ibv_query_device) int query_device(void *unused, struct ibv_device_attr *attr) {
    *attr = (struct ibv_device_attr){.max_mr_size = -1,
                                     .max_qp = 1,
                                     .max_qp_wr = RING,
                                     .max_sge = 1,
                                     .max_cqe = RING,
                                     .max_qp_rd_atom = 1,
                                     .max_qp_init_rd_atom = 1,
                                     .phys_port_cnt = 1};
    return 0;
}

VERBS(ibv_query_port) int query_port(void *unused, int port, struct ibv_port_attr *attr) {
    *attr = (struct ibv_port_attr){.state = IBV_PORT_ACTIVE,
                                   .active_mtu = IBV_MTU_1024,
                                   .gid_tbl_len = 1,
                                   .max_msg_sz = -1,
                                   .link_layer = IBV_LINK_LAYER_ETHERNET};
    return 0;
}

EXPORT(_ibv_query_gid_ex, "IBVERBS_1.11")
int query_gid(void *unused, int port, int index, struct ibv_gid_entry *entry) {
    *entry = (struct ibv_gid_entry){.gid.raw = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    return 0;
}

EXPORT(ibv_create_comp_channel, "IBVERBS_1.0") void *create_comp_channel(void) {
    struct ibv_comp_channel *channel = make(sizeof(*channel));
    channel->fd = eventfd(0, 0);
    return channel;
}

EXPORT(rdma_create_event_channel, "RDMACM_1.0") void *create_event_channel(void) {
    static struct rdma_event_channel channel;
    channel.fd = eventfd(0, 0);
    return &channel;
}

EXPORT(rdma_create_id, "RDMACM_1.0") int create_id(void *channel, struct rdma_cm_id **id) {
    *id = make(sizeof(**id));
    (*id)->port_num = 1;
    return 0;
}

MAKES(ibv_alloc_pd, struct ibv_pd)
MAKES(ibv_reg_mr, struct ibv_mr)
MAKES(ibv_create_cq, struct ibv_cq)
MAKES(ibv_create_qp, struct ibv_qp)

#define V(name) SUCCEEDS(ibv_##name, "IBVERBS_1.1")
#define C(name) SUCCEEDS(rdma_##name, "RDMACM_1.0")
// clang-format off
V(free_device_list) V(close_device) V(wc_status_str) V(event_type_str) V(get_async_event) V(ack_async_event)
V(dealloc_pd) V(dereg_mr) V(destroy_cq) V(get_cq_event) V(ack_cq_events) V(modify_qp) V(query_qp) V(destroy_qp)
V(create_srq) V(modify_srq) V(destroy_srq) V(create_ah) V(destroy_ah) V(attach_mcast) V(detach_mcast)
C(destroy_event_channel) C(get_cm_event) C(ack_cm_event) C(destroy_id) C(bind_addr) C(resolve_addr) C(resolve_route)
C(listen) C(connect) C(accept) C(reject) C(notify) C(disconnect) C(join_multicast)
SUCCEEDS(ibv_reg_mr_iova, "IBVERBS_1.7")
SUCCEEDS(ibv_destroy_comp_channel, "IBVERBS_1.0")
SUCCEEDS(rdma_init_qp_attr, "RDMACM_1.2")
SUCCEEDS(rdma_establish, "RDMACM_1.2")
