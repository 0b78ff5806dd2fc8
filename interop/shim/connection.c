// How an iWARP connection begins and ends. On RoCE the kernel's own code does that for every driver.
#include "shim.h"

#include <unistd.h>

enum { READY_POLLS = 5000, READY_PAUSE_MICROS = 1000 };

static long resets;
static long orderly_closes;

static struct queue_pair *user_of(struct rdma_cm_id *id) {
    struct queue_pair *each;
    LIST_FOREACH (each, &queue_pairs, link) {
        if (each->connection.id == id) {
            return each;
        }
    }
    return NULL;
}

// The port is at the same place in both families.
static in_port_t port_of(const struct sockaddr_storage *address) {
    return ((const struct sockaddr_in *)address)->sin_port;
}

static void attach(struct rdma_cm_id *id, uint32_t number, uint8_t asked_ord) {
    lock();
    struct queue_pair *pair = find_queue_pair(id->verbs, number);
    if (pair) {
        struct connection *ours = &pair->connection;
        ours->id = id;
        ours->local = id->route.addr.src_storage;
        ours->remote = id->route.addr.dst_storage;
        ours->asked_ord = asked_ord;
        struct queue_pair *each;
        LIST_FOREACH (each, &queue_pairs, link) {
            struct connection *theirs = &each->connection;
            if (each != pair && theirs->id && !theirs->peer && !each->ended &&
                port_of(&theirs->local) == port_of(&ours->remote) &&
                port_of(&theirs->remote) == port_of(&ours->local)) {
                ours->peer = each;
                theirs->peer = pair;
                break;
            }
        }
    }
    unlock();
}

void forget_connection(struct queue_pair *pair) {
    struct connection *connection = &pair->connection;
    if (connection->peer) {
        connection->peer->connection.peer = NULL;
        connection->peer = NULL;
    }
    for (struct invalidation *note; (note = STAILQ_FIRST(&connection->invalidations)); free(note)) {
        STAILQ_REMOVE_HEAD(&connection->invalidations, link);
    }
}

static enum ibv_qp_state state_of(struct queue_pair *pair) {
    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr init;
    return pair->ended || real.ibv_query_qp(pair->qp, &attr, IBV_QP_STATE, &init) != 0 ? IBV_QPS_ERR : attr.qp_state;
}

bool end_connection(struct queue_pair *pair, enum ending how) {
    if (state_of(pair) != IBV_QPS_RTS) {
        return false;
    }
    pair->ended = true;
    if (how == IN_ORDER) {
        orderly_closes++;
        return true;
    }
    resets++;
    if (pair->connection.peer) {
        pair->connection.peer->connection.reset_by_peer = true;
    }
    reset_tcp(&pair->connection.local, &pair->connection.remote);
    return true;
}

static bool exceeds_depths(const struct rdma_conn_param *param) {
    return param->responder_resources > profile->max_ird || param->initiator_depth > profile->max_ord;
}

static int invalid(void) {
    errno = EINVAL;
    return -1;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *param) {
    if (!is_iwarp() || !param) {
        return real.rdma_connect(id, param);
    }
    if (exceeds_depths(param)) {
        return invalid();
    }
    // Both drivers say that they are ready to receive by a Read (irdma_record_ird_ord, c4iw_connect).
    struct rdma_conn_param beneath = *param;
    beneath.initiator_depth = MAX(param->initiator_depth, 1);
    attach(id, param->qp_num, beneath.initiator_depth);
    return real.rdma_connect(id, &beneath);
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *param) {
    if (!is_iwarp() || !param) {
        return real.rdma_accept(id, param);
    }
    if (exceeds_depths(param)) {
        return invalid();
    }
    // Like siw, c4iw_accept_cr lowers the ORD to the peer's IRD, and raises the IRD to the peer's ORD.
    struct rdma_conn_param beneath = *param;
    if (profile->read_depths == DEPTHS_OF_ADAPTER) {
        beneath.responder_resources = beneath.initiator_depth = profile->max_ird;
    }
    attach(id, param->qp_num, 0);
    return real.rdma_accept(id, &beneath);
}

// The kernel puts a driver's IRD into initiator_depth, and its ORD into responder_resources (cma_iw_handler).
static void on_request(struct rdma_conn_param *depths) {
    if (profile->read_depths == DEPTHS_OF_ADAPTER) {
        depths->initiator_depth = profile->max_ird;
        depths->responder_resources = 0;
    } else {
        depths->initiator_depth = MIN(depths->initiator_depth, profile->max_ord);
        depths->responder_resources = MIN(depths->responder_resources, profile->max_ird);
    }
}

static void on_established(const struct connection *connection, struct rdma_conn_param *depths) {
    uint8_t ird = depths->initiator_depth;
    // siw takes the peer's IRD for its ORD, even if that is more than it asked for.
    uint8_t ord = MIN(depths->responder_resources, connection->asked_ord ? connection->asked_ord : UINT8_MAX);
    depths->initiator_depth = profile->read_depths == DEPTHS_OF_THIS_SIDE ? ord : ird;
    depths->responder_resources = profile->read_depths == DEPTHS_OF_THIS_SIDE ? ird : ord;
}

// An adapter that has accepted sends nothing until its peer is ready to receive (RFC 6581). siw does not wait, and a
// connecting siw fails if data comes right behind the MPA reply. The wait is for the kernel alone. Needs the lock.
static void await_peer(struct rdma_cm_id *id) {
    for (int polls = 0; polls < READY_POLLS; polls++) {
        struct queue_pair *pair = user_of(id);
        struct queue_pair *peer = pair ? pair->connection.peer : NULL;
        if (!peer || !peer->connection.id || state_of(peer) >= IBV_QPS_RTS) {
            return;
        }
        unlock();
        usleep(READY_PAUSE_MICROS);
        lock();
    }
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **result) {
    int failed = real.rdma_get_cm_event(channel, result);
    if (failed || !is_iwarp()) {
        return failed;
    }
    struct rdma_cm_event *event = *result;
    lock();
    struct queue_pair *pair = user_of(event->id);
    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        on_request(&event->param.conn);
    } else if (pair && event->event == RDMA_CM_EVENT_ESTABLISHED) {
        on_established(&pair->connection, &event->param.conn);
        await_peer(event->id);
    } else if (pair && event->event == RDMA_CM_EVENT_DISCONNECTED) {
        pair->ended = true;
        if (pair->connection.reset_by_peer && profile->reports_reset) {
            event->status = -ECONNRESET;
        }
    }
    unlock();
    return 0;
}

// The kernel moves a queue pair that is still connected to SQD (iw_cm_disconnect).
int rdma_disconnect(struct rdma_cm_id *id) {
    lock();
    struct queue_pair *pair = user_of(id);
    if (pair) {
        end_connection(pair, IN_ORDER);
    }
    unlock();
    return real.rdma_disconnect(id);
}

// The kernel moves a queue pair that is still connected to ERR (destroy_cm_id).
int rdma_destroy_id(struct rdma_cm_id *id) {
    lock();
    struct queue_pair *pair = user_of(id);
    if (pair) {
        end_connection(pair, BY_RESET);
        pair->connection.id = NULL;
    }
    unlock();
    return real.rdma_destroy_id(id);
}

long verbena_shim_resets(void) {
    lock();
    long count = resets;
    unlock();
    return count;
}

long verbena_shim_orderly_closes(void) {
    lock();
    long count = orderly_closes;
    unlock();
    return count;
}
