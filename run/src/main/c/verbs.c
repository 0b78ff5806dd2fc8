// The verbs that Java carries out. Each only passes its arguments on, and reports the result as its man page says.
#include "library.h"
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

// Java knows a context only by its address.
#define CALL_ON(verb, context, ...) (is_open(context) ? CALL(verb, context, ##__VA_ARGS__) : -EINVAL)

EXPORT struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) {
    return as_object(CALL_ON(ALLOC_PD, context));
}

EXPORT int ibv_dealloc_pd(struct ibv_pd *pd) {
    return as_error(CALL(DEALLOC_PD, pd));
}

// Faults the pages in, as an adapter's driver would. Returns whether they are there and allow the access.
static bool is_usable(void *address, size_t length, unsigned access) {
    enum { POPULATE_READ = 22, POPULATE_WRITE = 23 };
    size_t in_page = (uintptr_t)address % (size_t)getpagesize();
    void *page = (void *)((uintptr_t)address - in_page);
    // Java refuses paging on demand.
    if (length == 0 || access & IBV_ACCESS_ON_DEMAND)
        return true;
    if (length > device_limits.max_mr_size)
        return false;
    mark_registered(address, length);
    // Linux before 5.14 can only tell whether they are mapped.
    if (madvise(page, 0, POPULATE_READ) != 0)
        return msync(page, length + in_page, MS_ASYNC) == 0;
    return madvise(page, length + in_page, access & IBV_ACCESS_LOCAL_WRITE ? POPULATE_WRITE : POPULATE_READ) == 0;
}

EXPORT struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
                                       unsigned access) {
    return as_object(is_usable(address, length, access) ? CALL(REG_MR, pd, address, length, iova, access) : -EFAULT);
}

EXPORT struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, int access) {
    return ibv_reg_mr_iova2(pd, address, length, iova, (unsigned)access);
}

EXPORT struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, int access) {
    return ibv_reg_mr_iova(pd, address, length, (uintptr_t)address, access);
}

// Returns 0 or a negated error number. The region keeps its memory or its access, unless the flags name them.
static long check_change(struct ibv_mr *mr, int flags, void *address, size_t length, unsigned access) {
    long before = CALL(GET_MR_ACCESS, mr);
    if (before < 0)
        return before;
    bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
    access = flags & IBV_REREG_MR_CHANGE_ACCESS ? access : (unsigned)before;
    return is_usable(moves ? address : mr->addr, moves ? length : mr->length, access) ? 0 : -EFAULT;
}

// Java refuses before it changes anything.
EXPORT int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *address, size_t length, int access) {
    uint64_t flags_and_access = (uint64_t)(unsigned)flags << 32 | (unsigned)access;
    long result = check_change(mr, flags, address, length, (unsigned)access);
    return as_error(result ?: CALL(REREG_MR, mr, flags_and_access, pd, address, length)) ? IBV_REREG_MR_ERR_INPUT : 0;
}

EXPORT int ibv_dereg_mr(struct ibv_mr *mr) {
    return as_error(CALL(DEREG_MR, mr));
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type) {
    return as_object(CALL(ALLOC_MW, pd, type));
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind) {
    struct ibv_send_wr wr = {.wr_id = bind->wr_id,
                             .opcode = IBV_WR_BIND_MW,
                             .send_flags = bind->send_flags,
                             .bind_mw = {mw, ibv_inc_rkey(mw->rkey), bind->bind_info}};
    int error = as_error(CALL(BIND_MW, qp, &wr));
    if (!error)
        mw->rkey = wr.bind_mw.rkey;
    return error;
}

static int dealloc_mw(struct ibv_mw *mw) {
    return as_error(CALL(DEALLOC_MW, mw));
}

// No page is pinned, so a child's copy of the memory does the parent no harm.
EXPORT int ibv_fork_init(void) {
    return 0;
}

EXPORT enum ibv_fork_status ibv_is_fork_initialized(void) {
    return IBV_FORK_UNNEEDED;
}

EXPORT int ibv_dontfork_range(void *address, size_t length) {
    return 0;
}

EXPORT int ibv_dofork_range(void *address, size_t length) {
    return 0;
}

EXPORT struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context) {
    int events = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
    if (events < 0)
        return NULL;
    long result = CALL_ON(CREATE_COMP_CHANNEL, context, events);
    if (result < 0)
        close(events);
    return as_object(result);
}

EXPORT int ibv_destroy_comp_channel(struct ibv_comp_channel *channel) {
    return as_error(CALL(DESTROY_COMP_CHANNEL, channel));
}

EXPORT struct ibv_cq *ibv_create_cq(struct ibv_context *context, int depth, void *cq_context,
                                    struct ibv_comp_channel *channel, int vector) {
    return as_object(CALL_ON(CREATE_CQ, context, depth, cq_context, channel, vector));
}

EXPORT int ibv_resize_cq(struct ibv_cq *cq, int depth) {
    return as_error(CALL(RESIZE_CQ, cq, depth));
}

EXPORT int ibv_destroy_cq(struct ibv_cq *cq) {
    return as_error(CALL(DESTROY_CQ, cq));
}

int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc) {
    long result = CALL(POLL_CQ, cq, count, wc);
    return as_error(result) ? -1 : (int)result;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only) {
    return as_error(CALL(REQ_NOTIFY_CQ, cq, solicited_only));
}

// The descriptor counts the events. Reading it here gives what the kernel's would: EAGAIN, EINTR, a restart after a
// signal, and cancellation. An event is gone if its object has been destroyed meanwhile.
long verbena_await_event(int events, enum verb verb, void *source, void *first, void *second) {
    long result = -ESTALE;
    for (eventfd_t one; result == -ESTALE;) {
        if (is_cut_off())
            return -ENODEV;
        ssize_t count = read(events, &one, sizeof one);
        if (count < 0 && errno != EBADF)
            return -errno;
        // The channel is destroyed. Programs do that as they end, and count on their event thread being asleep by then.
        if (count < 0)
            sleep(1);
        result = CALL(verb, source, first, second, count >= 0);
        // It was destroyed between the read and the call. On Linux this thread would still be asleep.
        if (result == -EBADF && count >= 0)
            sleep(1);
        stand_back_if_exiting();
    }
    // After a fault the event is still there. A channel that has been destroyed meanwhile has no descriptor.
    if (result < 0 && result != -EBADF)
        eventfd_write(events, 1);
    return result;
}

EXPORT int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context) {
    bool is_valid = channel && cq && cq_context;
    return as_status(is_valid ? verbena_await_event(channel->fd, GET_CQ_EVENT, channel, cq, cq_context) : -EINVAL);
}

EXPORT void ibv_ack_cq_events(struct ibv_cq *cq, unsigned count) {
    CALL(ACK_CQ_EVENTS, cq, count);
}

EXPORT int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event) {
    bool is_valid = is_open(context) && event;
    return as_status(is_valid ? verbena_await_event(context->async_fd, GET_ASYNC_EVENT, context, event, NULL)
                              : -EINVAL);
}

EXPORT void ibv_ack_async_event(struct ibv_async_event *event) {
    CALL(ACK_ASYNC_EVENT, event);
}

EXPORT struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr) {
    return as_object(CALL(CREATE_SRQ, pd, attr));
}

// The extended structure starts as the plain one does.
static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr) {
    bool is_basic = !(attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) || attr->srq_type == IBV_SRQT_BASIC;
    if (!is_basic || attr->comp_mask & ~(uint32_t)(IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD))
        return as_object(-EOPNOTSUPP);
    return ibv_create_srq(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD ? attr->pd : NULL, (struct ibv_srq_init_attr *)attr);
}

EXPORT int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask) {
    return as_error(CALL(MODIFY_SRQ, srq, attr, mask));
}

EXPORT int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr) {
    return as_error(CALL(QUERY_SRQ, srq, attr));
}

EXPORT int ibv_destroy_srq(struct ibv_srq *srq) {
    return as_error(CALL(DESTROY_SRQ, srq));
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    struct ibv_recv_wr *refused = wr;
    int error = as_error(CALL(POST_SRQ_RECV, srq, wr, &refused));
    if (error && bad)
        *bad = refused;
    return error;
}

EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr) {
    return as_object(CALL(CREATE_QP, pd, attr));
}

EXPORT int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) {
    return as_error(CALL(MODIFY_QP, qp, attr, mask));
}

EXPORT int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, struct ibv_qp_init_attr *init_attr) {
    return as_error(CALL(QUERY_QP, qp, attr, init_attr));
}

EXPORT int ibv_destroy_qp(struct ibv_qp *qp) {
    return as_error(CALL(DESTROY_QP, qp));
}

// A copy may write the bytes of one packet in any order.
EXPORT int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags) {
    return 0;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    struct ibv_send_wr *refused = wr;
    int error = as_error(CALL(POST_SEND, qp, wr, &refused));
    if (error && bad)
        *bad = refused;
    return error;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    struct ibv_recv_wr *refused = wr;
    int error = as_error(CALL(POST_RECV, qp, wr, &refused));
    if (error && bad)
        *bad = refused;
    return error;
}

EXPORT struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr) {
    return as_object(CALL(CREATE_AH, pd, attr));
}

EXPORT int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port, struct ibv_wc *wc, struct ibv_grh *grh,
                               struct ibv_ah_attr *attr) {
    return as_status(CALL_ON(INIT_AH_FROM_WC, context, port, wc, grh, attr));
}

EXPORT struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh, uint8_t port) {
    struct ibv_ah_attr attr;
    return ibv_init_ah_from_wc(pd ? pd->context : NULL, port, wc, grh, &attr) ? NULL : ibv_create_ah(pd, &attr);
}

EXPORT int ibv_destroy_ah(struct ibv_ah *ah) {
    return as_error(CALL(DESTROY_AH, ah));
}

EXPORT int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid) {
    return as_error(CALL(ATTACH_MCAST, qp, gid));
}

EXPORT int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid) {
    return as_error(CALL(DETACH_MCAST, qp, gid));
}

// The header's inline functions answer EOPNOTSUPP for each entry that is left null.
void set_operations(struct verbs_context *context) {
    context->create_cq_ex = create_cq_ex;
    context->create_qp_ex = create_qp_ex;
    context->create_srq_ex = create_srq_ex;
    context->context.ops = (struct ibv_context_ops){.alloc_mw = alloc_mw,
                                                    .bind_mw = bind_mw,
                                                    .dealloc_mw = dealloc_mw,
                                                    .poll_cq = poll_cq,
                                                    .req_notify_cq = req_notify_cq,
                                                    .post_srq_recv = post_srq_recv,
                                                    .post_send = post_send,
                                                    .post_recv = post_recv};
}
