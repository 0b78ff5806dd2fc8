// A library for tests, which stands in front of libibverbs and librdmacm and makes rxe or siw answer as a hardware
// driver does. VERBENA_SHIM_PROFILE names the driver. A function that is not defined here is found in the real
// libraries, since this one depends on them.
//
// One lock guards all of the shim's own state. It is not held while a request is posted or a queue is polled.
#pragma once

#include "profile.h"

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

// The header hides these functions behind macros.
#undef ibv_get_device_list
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define VERBS_FUNCTIONS(X)                                                                                             \
    X(ibv_get_device_list)                                                                                             \
    X(ibv_open_device)                                                                                                 \
    X(ibv_query_device)                                                                                                \
    X(ibv_query_port)                                                                                                  \
    X(ibv_get_async_event)                                                                                             \
    X(ibv_reg_mr)                                                                                                      \
    X(ibv_dereg_mr)                                                                                                    \
    X(ibv_create_cq)                                                                                                   \
    X(ibv_create_srq)                                                                                                  \
    X(ibv_create_qp)                                                                                                   \
    X(ibv_modify_qp)                                                                                                   \
    X(ibv_query_qp)                                                                                                    \
    X(ibv_destroy_qp)                                                                                                  \
    X(ibv_attach_mcast)
#define CM_FUNCTIONS(X) X(rdma_connect) X(rdma_accept) X(rdma_get_cm_event) X(rdma_disconnect) X(rdma_destroy_id)

// The functions of the real libraries, and the operations of the device beneath.
struct real_functions {
#define DECLARE(name) __typeof__(name) *name;
    VERBS_FUNCTIONS(DECLARE)
    CM_FUNCTIONS(DECLARE)
    DECLARE(ibv_reg_mr_iova)
#undef DECLARE
    struct ibv_context_ops ops;
};

// A Send with Invalidate that is on its way: which of the connection's Sends it is, and its key.
struct invalidation {
    STAILQ_ENTRY(invalidation) link;
    uint64_t message;
    uint32_t key;
};

// What the shim knows of an iWARP queue pair's connection.
struct connection {
    struct rdma_cm_id *id;
    struct sockaddr_storage local;
    struct sockaddr_storage remote;
    // The other end, if it is in this process and no relay is in between.
    struct queue_pair *peer;
    // The ORD that was asked for, or 0 on the side that accepted.
    uint8_t asked_ord;
    bool reset_by_peer;
    uint64_t messages_sent;
    uint64_t messages_received;
    STAILQ_HEAD(, invalidation) invalidations;
};

struct queue_pair {
    LIST_ENTRY(queue_pair) link;
    struct ibv_qp *qp;
    struct ibv_qp_cap capacity;
    bool signals_all;
    bool ready_to_send;
    // In the error state, or closing.
    bool ended;
    uint8_t retry_count;

    // An adapter frees the places of a send queue only when a completion is polled.
    uint64_t posted;
    uint64_t freed;
    // A ring of max_send_wr: the value of `posted` after each signalled request that is outstanding.
    uint64_t *signalled;
    uint64_t signalled_head;
    uint64_t signalled_tail;

    // On iWARP only. The byte is read in place of an empty Read.
    struct connection connection;
    struct ibv_mr *spare;
    char spare_byte;
};

LIST_HEAD(queue_pairs, queue_pair);

// library.c
extern const struct profile *profile;
extern struct real_functions real;
void lock(void);
void unlock(void);
// Returns zeroed memory, or ends the process.
void *allocate(size_t count, size_t size);
_Noreturn void die(const char *what, const char *detail);

static inline bool is_iwarp(void) {
    return profile->transport == IBV_TRANSPORT_IWARP;
}

// For a function that returns an object.
static inline void *refuse(int error) {
    errno = error;
    return NULL;
}

// memory.c. The first two need the lock.
bool allows_remote_write(struct ibv_pd *pd, uint32_t lkey);
int narrow_bind(struct ibv_mw *mw, struct ibv_mw_bind_info *info);
struct ibv_mw *allocate_window(struct ibv_pd *pd, enum ibv_mw_type type);
int free_window(struct ibv_mw *mw);

// queue_pair.c. These need the lock.
extern struct queue_pairs queue_pairs;
struct queue_pair *find_queue_pair(struct ibv_context *context, uint32_t number);
struct queue_pair *queue_pair_of(struct ibv_qp *qp);

// work.c
int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int post_receive(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int bind_window(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
int poll_completions(struct ibv_cq *cq, int wanted, struct ibv_wc *wc);
int request_notification(struct ibv_cq *cq, int solicited_only);

// connection.c. These need the lock.
enum ending { BY_RESET, IN_ORDER };
// Returns false if there is no connection to end. The caller then moves the queue pair beneath to the error state.
bool end_connection(struct queue_pair *pair, enum ending how);
void forget_connection(struct queue_pair *pair);

// tcp_reset.c
void reset_tcp(const struct sockaddr_storage *local, const struct sockaddr_storage *remote);

// For tests.
// The bytes in all live registrations with IBV_ACCESS_REMOTE_WRITE.
long verbena_shim_remote_write_bytes(void);
// The longest such registration that was made since the last call.
long verbena_shim_remote_write_peak(void);
// How many established iWARP connections this process has ended by a reset, and how many in order.
long verbena_shim_resets(void);
long verbena_shim_orderly_closes(void);
