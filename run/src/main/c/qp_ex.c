// The extended queue pair. The ibv_wr calls build a list of plain requests, which is posted whole or not at all.
#include "library.h"

#define SEND_OPERATIONS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPERATIONS                                                                                                  \
    (SEND_OPERATIONS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_BIND_MW |       \
     IBV_QP_EX_WITH_LOCAL_INV)
#define RC_OPERATIONS                                                                                                  \
    (UC_OPERATIONS | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |                                    \
     IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV)

struct extended_qp {
    struct ibv_qp_ex qp;
    void *members_of_later_versions[8];
    struct ibv_qp_cap cap;
    queue_lock lock;
    size_t stride;
    uint32_t count;
    int error;
    // Room for a whole send queue of requests. Each is followed by its scatter/gather list and its inline data.
    char *batch;
};
_Static_assert(sizeof(struct extended_qp) <= OBJECT_BYTES, "it must fit where Java has put the ibv_qp");

// Takes the writes for a request that has no room.
static __thread struct ibv_send_wr discarded;

static struct extended_qp *extended(struct ibv_qp_ex *qp) {
    return (struct extended_qp *)qp;
}

static struct ibv_send_wr *newest(struct ibv_qp_ex *base) {
    struct extended_qp *qp = extended(base);
    qp->error = qp->error ?: qp->count ? 0 : EINVAL;
    return qp->error ? &discarded : (struct ibv_send_wr *)(qp->batch + (qp->count - 1) * qp->stride);
}

static struct ibv_send_wr *add(struct ibv_qp_ex *base, enum ibv_wr_opcode opcode) {
    struct extended_qp *qp = extended(base);
    struct ibv_send_wr *before = qp->count ? newest(base) : &discarded;
    qp->error = qp->error ?: ++qp->count > qp->cap.max_send_wr ? ENOMEM : 0;
    struct ibv_send_wr *wr = before->next = newest(base);
    *wr = (struct ibv_send_wr){.wr_id = base->wr_id,
                               .sg_list = (struct ibv_sge *)(wr + 1),
                               .opcode = opcode,
                               .send_flags = base->wr_flags & ~(unsigned)IBV_SEND_INLINE};
    return wr;
}

static struct ibv_send_wr *add_rdma(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode, uint32_t rkey, uint64_t address) {
    struct ibv_send_wr *wr = add(qp, opcode);
    wr->wr.rdma = (__typeof__(wr->wr.rdma)){address, rkey};
    return wr;
}

static void wr_send(struct ibv_qp_ex *qp) {
    add(qp, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 immediate) {
    add(qp, IBV_WR_SEND_WITH_IMM)->imm_data = immediate;
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey) {
    add(qp, IBV_WR_SEND_WITH_INV)->invalidate_rkey = rkey;
}

static void wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey) {
    add(qp, IBV_WR_LOCAL_INV)->invalidate_rkey = rkey;
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address) {
    add_rdma(qp, IBV_WR_RDMA_READ, rkey, address);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address) {
    add_rdma(qp, IBV_WR_RDMA_WRITE, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, __be32 immediate) {
    add_rdma(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)->imm_data = immediate;
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t compare, uint64_t swap) {
    struct ibv_send_wr *wr = add(qp, IBV_WR_ATOMIC_CMP_AND_SWP);
    wr->wr.atomic = (__typeof__(wr->wr.atomic)){address, compare, swap, rkey};
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t addend) {
    struct ibv_send_wr *wr = add(qp, IBV_WR_ATOMIC_FETCH_AND_ADD);
    wr->wr.atomic = (__typeof__(wr->wr.atomic)){address, addend, 0, rkey};
}

static void wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info) {
    struct ibv_send_wr *wr = add(qp, IBV_WR_BIND_MW);
    wr->bind_mw = (__typeof__(wr->bind_mw)){mw, rkey, *info};
}

static void wr_set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey) {
    struct ibv_send_wr *wr = newest(qp);
    wr->wr.ud = (__typeof__(wr->wr.ud)){ah, qpn, qkey};
}

static void wr_set_sge_list(struct ibv_qp_ex *base, size_t count, const struct ibv_sge *list) {
    struct extended_qp *qp = extended(base);
    qp->error = qp->error ?: count > qp->cap.max_send_sge ? EINVAL : 0;
    struct ibv_send_wr *wr = newest(base);
    for (wr->num_sge = 0; !qp->error && (size_t)wr->num_sge < count; wr->num_sge++)
        wr->sg_list[wr->num_sge] = list[wr->num_sge];
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length) {
    wr_set_sge_list(qp, 1, &(struct ibv_sge){address, length, lkey});
}

// The caller may reuse its buffers at once.
static void wr_set_inline_data_list(struct ibv_qp_ex *base, size_t count, const struct ibv_data_buf *list) {
    struct extended_qp *qp = extended(base);
    struct ibv_send_wr *wr = newest(base);
    if (qp->error)
        return;
    char *data = (char *)(wr->sg_list + qp->cap.max_send_sge);
    size_t length = 0;
    for (size_t i = 0; i < count && !qp->error; length += list[i++].length) {
        if (list[i].length > qp->cap.max_inline_data - length)
            qp->error = EINVAL;
        else if (list[i].length)
            memcpy(data + length, list[i].addr, list[i].length);
    }
    wr->send_flags |= IBV_SEND_INLINE;
    wr_set_sge(base, 0, (uintptr_t)data, (uint32_t)length);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *address, size_t length) {
    wr_set_inline_data_list(qp, 1, &(struct ibv_data_buf){address, length});
}

static void wr_start(struct ibv_qp_ex *base) {
    struct extended_qp *qp = extended(base);
    lock_queue(&qp->lock);
    if (settings.is_guard_on)
        CALL(BEGIN_BATCH, qp);
    qp->count = 0;
    qp->error = 0;
}

static void wr_abort(struct ibv_qp_ex *qp) {
    extended(qp)->count = 0;
    extended(qp)->lock = false;
}

static int wr_complete(struct ibv_qp_ex *base) {
    struct extended_qp *qp = extended(base);
    int error = as_error(qp->error ? -qp->error : qp->count ? CALL(POST_BATCH, qp, qp->batch) : 0);
    wr_abort(base);
    return error;
}

static bool extend(struct extended_qp *qp, struct ibv_qp_cap cap) {
    qp->qp = (struct ibv_qp_ex){.qp_base = qp->qp.qp_base,
                                .wr_atomic_cmp_swp = wr_atomic_cmp_swp,
                                .wr_atomic_fetch_add = wr_atomic_fetch_add,
                                .wr_bind_mw = wr_bind_mw,
                                .wr_local_inv = wr_local_inv,
                                .wr_rdma_read = wr_rdma_read,
                                .wr_rdma_write = wr_rdma_write,
                                .wr_rdma_write_imm = wr_rdma_write_imm,
                                .wr_send = wr_send,
                                .wr_send_imm = wr_send_imm,
                                .wr_send_inv = wr_send_inv,
                                .wr_set_ud_addr = wr_set_ud_addr,
                                .wr_set_inline_data = wr_set_inline_data,
                                .wr_set_inline_data_list = wr_set_inline_data_list,
                                .wr_set_sge = wr_set_sge,
                                .wr_set_sge_list = wr_set_sge_list,
                                .wr_start = wr_start,
                                .wr_complete = wr_complete,
                                .wr_abort = wr_abort};
    qp->cap = cap;
    qp->stride =
        sizeof(struct ibv_send_wr) + cap.max_send_sge * sizeof(struct ibv_sge) + (cap.max_inline_data + 7) / 8 * 8;
    qp->batch = as_object(CALL(ALLOCATE_BATCH, qp, cap.max_send_wr * qp->stride));
    return qp->batch;
}

// The extended attributes start as the plain ones do.
struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr) {
    uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    uint64_t operations = attr->qp_type == IBV_QPT_RC   ? RC_OPERATIONS
                          : attr->qp_type == IBV_QPT_UC ? UC_OPERATIONS
                                                        : SEND_OPERATIONS;
    bool is_extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    if (attr->comp_mask & ~known || (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr->create_flags) ||
        (is_extended && attr->send_ops_flags & ~operations))
        return as_object(-EOPNOTSUPP);
    struct ibv_qp *qp =
        ibv_create_qp(attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL, (struct ibv_qp_init_attr *)attr);
    if (!qp || !is_extended || extend((struct extended_qp *)qp, attr->cap))
        return qp;
    ibv_destroy_qp(qp);
    return as_object(-ENOMEM);
}

EXPORT struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp) {
    return qp && ((struct extended_qp *)qp)->batch ? (struct ibv_qp_ex *)qp : NULL;
}
