// The limits and the states of queue pairs.
#include "shim.h"

// To rxe, 7 means for ever.
static const uint8_t MOST_FINITE_RETRIES = 6;

struct queue_pairs queue_pairs;

// librdmacm has contexts of its own, so devices are compared.
struct queue_pair *find_queue_pair(struct ibv_context *context, uint32_t number) {
    struct queue_pair *each;
    LIST_FOREACH (each, &queue_pairs, link) {
        if (each->qp->qp_num == number && each->qp->context->device == context->device) {
            return each;
        }
    }
    return NULL;
}

struct queue_pair *queue_pair_of(struct ibv_qp *qp) {
    struct queue_pair *pair = find_queue_pair(qp->context, qp->qp_num);
    if (!pair) {
        die("a queue pair", "used after it was destroyed");
    }
    return pair;
}

// mlx5 gives each request the room of the largest, which on a connection is a bind (R/verbs.c, _sq_overhead).
static uint64_t send_queue_blocks(const struct ibv_qp_init_attr *init) {
    uint64_t header = init->qp_type == IBV_QPT_UD ? 64 : 192;
    uint64_t inline_bytes = init->cap.max_inline_data ? 4 + init->cap.max_inline_data : 0;
    return init->cap.max_send_wr * howmany(header + MAX(16 * init->cap.max_send_sge, inline_bytes), 64);
}

static bool fits(const struct ibv_qp_init_attr *init) {
    const struct ibv_qp_cap *cap = &init->cap;
    return MAX(cap->max_send_wr, cap->max_recv_wr) <= (uint32_t)profile->max_qp_wr &&
           MAX(cap->max_send_sge, cap->max_recv_sge) <= (uint32_t)profile->max_sge &&
           cap->max_inline_data <= profile->max_inline &&
           (!profile->send_queue_blocks || send_queue_blocks(init) <= profile->send_queue_blocks);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init) {
    if (!profile->opcodes) {
        return refuse(EOPNOTSUPP);
    }
    if (!fits(init)) {
        return refuse(EINVAL);
    }
    // The caller gets just what it asked for, which is all that any driver promises.
    struct ibv_qp_init_attr beneath = *init;
    struct ibv_qp *qp = real.ibv_create_qp(pd, &beneath);
    if (!qp) {
        return NULL;
    }
    struct queue_pair *pair = allocate(1, sizeof *pair);
    if (is_iwarp()) {
        pair->spare = real.ibv_reg_mr(pd, &pair->spare_byte, 1, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
        if (!pair->spare) {
            int error = errno;
            real.ibv_destroy_qp(qp);
            free(pair);
            return refuse(error);
        }
    }
    pair->qp = qp;
    pair->capacity = init->cap;
    pair->signals_all = init->sq_sig_all;
    pair->signalled = allocate(init->cap.max_send_wr, sizeof *pair->signalled);
    STAILQ_INIT(&pair->connection.invalidations);
    lock();
    LIST_INSERT_HEAD(&queue_pairs, pair, link);
    unlock();
    return qp;
}

// Both iWARP drivers reset the connection on a move to ERR, and close it in order on a move to SQD (irdma_modify_qp,
// c4iw_modify_qp). siw sends a FIN for either, and only ERR always stops it.
static int modify_iwarp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) {
    enum ibv_qp_state target = attr->qp_state;
    if (target == IBV_QPS_RTS) {
        // Only the connection manager can do that.
        return EINVAL;
    }
    if (target == IBV_QPS_SQD || target == IBV_QPS_ERR) {
        lock();
        struct queue_pair *pair = queue_pair_of(qp);
        bool idle = !end_connection(pair, target == IBV_QPS_SQD ? IN_ORDER : BY_RESET);
        bool was_ended = pair->ended;
        pair->ended |= target == IBV_QPS_ERR;
        unlock();
        if (idle && target == IBV_QPS_SQD) {
            // siw reports a connection's end before it stops, where an adapter has stopped by then.
            if (was_ended) {
                real.ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
            }
            return profile->refuses_idle_drain ? EINVAL : 0;
        }
        attr->qp_state = IBV_QPS_ERR;
    }
    return real.ibv_modify_qp(qp, attr, mask);
}

static int modify_roce(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) {
    if (((mask & IBV_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > profile->max_ord) ||
        ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic > profile->max_ird)) {
        return EINVAL;
    }
    uint8_t retry_count = attr->retry_cnt;
    attr->retry_cnt = MIN(retry_count, MOST_FINITE_RETRIES);
    int error = real.ibv_modify_qp(qp, attr, mask);
    if (error) {
        return error;
    }
    lock();
    struct queue_pair *pair = queue_pair_of(qp);
    if (mask & IBV_QP_RETRY_CNT) {
        pair->retry_count = retry_count;
    }
    if (mask & IBV_QP_STATE) {
        pair->ready_to_send = attr->qp_state == IBV_QPS_RTS || attr->qp_state == IBV_QPS_SQD;
        pair->ended = attr->qp_state == IBV_QPS_ERR;
        if (attr->qp_state == IBV_QPS_RESET) {
            pair->freed = pair->posted;
            pair->signalled_head = pair->signalled_tail;
        }
    }
    unlock();
    return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) {
    struct ibv_qp_attr beneath = *attr;
    if (!is_iwarp()) {
        return modify_roce(qp, &beneath, mask);
    }
    return mask & IBV_QP_STATE ? modify_iwarp(qp, &beneath, mask) : real.ibv_modify_qp(qp, attr, mask);
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, struct ibv_qp_init_attr *init) {
    int error = real.ibv_query_qp(qp, attr, mask, init);
    if (!error) {
        lock();
        struct queue_pair *pair = queue_pair_of(qp);
        attr->retry_cnt = pair->retry_count;
        attr->cap = init->cap = pair->capacity;
        unlock();
    }
    return error;
}

int ibv_destroy_qp(struct ibv_qp *qp) {
    lock();
    struct queue_pair *pair = queue_pair_of(qp);
    if (is_iwarp()) {
        end_connection(pair, BY_RESET);
        forget_connection(pair);
    }
    LIST_REMOVE(pair, link);
    unlock();
    // It can wait for other threads, which may need the lock.
    int error = real.ibv_destroy_qp(qp);
    if (error) {
        lock();
        LIST_INSERT_HEAD(&queue_pairs, pair, link);
        unlock();
        return error;
    }
    if (pair->spare) {
        real.ibv_dereg_mr(pair->spare);
    }
    free(pair->signalled);
    free(pair);
    return 0;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event) {
    int result = real.ibv_get_async_event(context, event);
    if (result == 0 && is_iwarp() &&
        (event->event_type == IBV_EVENT_QP_FATAL || event->event_type == IBV_EVENT_QP_REQ_ERR ||
         event->event_type == IBV_EVENT_QP_ACCESS_ERR)) {
        // An adapter has sent its Terminate by now. siw may still have to, so no reset must get ahead of that.
        lock();
        struct queue_pair *pair = find_queue_pair(context, event->element.qp->qp_num);
        if (pair) {
            pair->ended = true;
        }
        unlock();
    }
    return result;
}
