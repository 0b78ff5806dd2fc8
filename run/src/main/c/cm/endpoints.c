// Names, and the endpoints that are made from them in one call.
#include "cm.h"
#include <netdb.h>
#include <stdlib.h>

// One allocation holds an answer with its addresses.
struct answer {
    struct rdma_addrinfo info;
    struct sockaddr_storage source, destination;
};

static void set_address(struct sockaddr **pointer, socklen_t *length, struct sockaddr_storage *room,
                        const struct sockaddr *address, socklen_t given) {
    if (address && given && given <= sizeof *room) {
        *pointer = memcpy(room, address, given);
        *length = given;
    }
}

static int look_up(const char *node, const char *service, struct answer *answer) {
    struct rdma_addrinfo *info = &answer->info;
    bool is_passive = info->ai_flags & RAI_PASSIVE;
    struct addrinfo *found;
    struct addrinfo wanted = {.ai_flags = (is_passive ? AI_PASSIVE : 0) |
                                          (info->ai_flags & RAI_NUMERICHOST ? AI_NUMERICHOST : 0),
                              .ai_family = info->ai_family,
                              .ai_socktype = info->ai_qp_type == IBV_QPT_UD ? SOCK_DGRAM : SOCK_STREAM};
    int error = getaddrinfo(node, service, &wanted, &found);
    if (error)
        return error;
    if (is_passive)
        set_address(&info->ai_src_addr, &info->ai_src_len, &answer->source, found->ai_addr, found->ai_addrlen);
    else
        set_address(&info->ai_dst_addr, &info->ai_dst_len, &answer->destination, found->ai_addr, found->ai_addrlen);
    info->ai_family = found->ai_family;
    freeaddrinfo(found);
    return 0;
}

EXPORT int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
                            struct rdma_addrinfo **out) {
    if (!out || !(node || service || hints))
        return as_status(-EINVAL);
    struct answer *answer = calloc(1, sizeof *answer);
    if (!answer)
        return -1;
    hints = hints ?: &answer->info;
    struct rdma_addrinfo *info = &answer->info;
    bool is_datagram = hints->ai_port_space ? hints->ai_port_space == RDMA_PS_UDP : hints->ai_qp_type == IBV_QPT_UD;
    info->ai_flags = hints->ai_flags;
    info->ai_family = hints->ai_family;
    info->ai_qp_type = hints->ai_qp_type ?: is_datagram ? IBV_QPT_UD : IBV_QPT_RC;
    info->ai_port_space = hints->ai_port_space ?: is_datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
    set_address(&info->ai_src_addr, &info->ai_src_len, &answer->source, hints->ai_src_addr, hints->ai_src_len);
    set_address(&info->ai_dst_addr, &info->ai_dst_len, &answer->destination, hints->ai_dst_addr, hints->ai_dst_len);
    int error = node || service ? look_up(node, service, answer) : 0;
    if (error)
        free(answer);
    else
        *out = info;
    return error;
}

EXPORT void rdma_freeaddrinfo(struct rdma_addrinfo *info) {
    while (info) {
        struct rdma_addrinfo *next = info->ai_next;
        free(info);
        info = next;
    }
}

static int open_endpoint(struct rdma_cm_id *id, struct rdma_addrinfo *info, struct ibv_pd *pd,
                         struct ibv_qp_init_attr *shape) {
    if (shape)
        shape->qp_type = id->qp_type;
    if (!(info->ai_flags & RAI_PASSIVE))
        return rdma_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, 0) || rdma_resolve_route(id, 0) ||
               (shape && rdma_create_qp(id, pd, shape));
    if (rdma_bind_addr(id, info->ai_src_addr))
        return -1;
    id->pd = pd ?: id->pd;
    if (shape)
        ((struct id *)id)->shape = *shape;
    return 0;
}

EXPORT void rdma_destroy_ep(struct rdma_cm_id *id) {
    if (CALL(CHECK_ID, id) >= 0) {
        rdma_destroy_qp(id);
        rdma_destroy_srq(id);
        rdma_destroy_id(id);
    }
}

// Hands an ID over, or destroys it if setting it up has failed.
static int hand_over(struct rdma_cm_id *id, bool has_failed, struct rdma_cm_id **out) {
    if (!has_failed) {
        *out = id;
        return 0;
    }
    int error = errno;
    rdma_destroy_ep(id);
    return as_status(-error);
}

EXPORT int rdma_create_ep(struct rdma_cm_id **out, struct rdma_addrinfo *info, struct ibv_pd *pd,
                          struct ibv_qp_init_attr *shape) {
    struct rdma_cm_id *id;
    if (as_status(out && info ? 0 : -EINVAL) || rdma_create_id(NULL, &id, NULL, info->ai_port_space))
        return -1;
    bool is_unsupported = info->ai_qp_type && info->ai_qp_type != (int)id->qp_type;
    return hand_over(id, is_unsupported ? as_status(-EOPNOTSUPP) : open_endpoint(id, info, pd, shape), out);
}

EXPORT int rdma_get_request(struct rdma_cm_id *listener, struct rdma_cm_id **out) {
    struct rdma_cm_event *event;
    if (as_status(CALL(RDMA_GET_REQUEST, listener)) || as_status(out && is_synchronous(listener) ? 0 : -EINVAL) ||
        rdma_get_cm_event(listener->channel, &event))
        return -1;
    struct ibv_qp_init_attr shape = ((struct id *)listener)->shape;
    event->id->event = event;
    return hand_over(event->id, shape.qp_type && rdma_create_qp(event->id, listener->pd, &shape), out);
}
