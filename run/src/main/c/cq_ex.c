// The extended completion queue, on top of the plain one.
#include "library.h"

struct extended_cq {
    struct ibv_cq_ex cq;
    void *members_of_later_versions[8];
    struct ibv_wc current;
    queue_lock lock;
};
_Static_assert(sizeof(struct extended_cq) <= OBJECT_BYTES, "it must fit where Java has put the ibv_cq");

static struct extended_cq *extended(struct ibv_cq_ex *cq) {
    return (struct extended_cq *)cq;
}

static int next_poll(struct ibv_cq_ex *cq) {
    struct ibv_wc *wc = &extended(cq)->current;
    int count = poll_cq(ibv_cq_ex_to_cq(cq), 1, wc);
    if (count <= 0)
        return count == 0 ? ENOENT : errno;
    cq->status = wc->status;
    cq->wr_id = wc->wr_id;
    return 0;
}

static void end_poll(struct ibv_cq_ex *cq) {
    extended(cq)->lock = false;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr) {
    if (attr && attr->comp_mask)
        return EINVAL;
    lock_queue(&extended(cq)->lock);
    int error = next_poll(cq);
    if (error)
        end_poll(cq);
    return error;
}

// clang-format off
#define FIELDS(X)                                                                                                      \
    X(enum ibv_wc_opcode, opcode) X(uint32_t, vendor_err) X(uint32_t, byte_len) X(__be32, imm_data)                    \
    X(uint32_t, qp_num) X(uint32_t, src_qp) X(unsigned, wc_flags) X(uint32_t, slid) X(uint8_t, sl)                     \
    X(uint8_t, dlid_path_bits)
#define DEFINE_READER(type, name) static type read_##name(struct ibv_cq_ex *cq) { return extended(cq)->current.name; }
#define SET_READER(type, name) cq->read_##name = read_##name;
FIELDS(DEFINE_READER)
// clang-format on

struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr) {
    uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
    if (attr->comp_mask & ~(uint32_t)IBV_CQ_INIT_ATTR_MASK_FLAGS || attr->wc_flags & ~(uint64_t)IBV_WC_STANDARD_FLAGS ||
        flags & ~(uint32_t)IBV_CREATE_CQ_ATTR_SINGLE_THREADED)
        return as_object(-EOPNOTSUPP);
    struct ibv_cq_ex *cq = (struct ibv_cq_ex *)ibv_create_cq(context, (int)attr->cqe, attr->cq_context, attr->channel,
                                                             (int)attr->comp_vector);
    if (cq) {
        cq->start_poll = start_poll;
        cq->next_poll = next_poll;
        cq->end_poll = end_poll;
        FIELDS(SET_READER)
    }
    return cq;
}
