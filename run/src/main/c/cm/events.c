// Event channels, and the synchronous use of an ID, which has a channel to itself.
#include "cm.h"
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

// All IDs share one context, which stays open.
static struct ibv_context *shared_context(void) {
    static struct ibv_context *_Atomic shared;
    if (!shared) {
        struct ibv_device **list = ibv_get_device_list(NULL);
        struct ibv_context *opened = list ? ibv_open_device(list[0]) : NULL;
        ibv_free_device_list(list);
        if (opened && !atomic_compare_exchange_strong(&shared, &(struct ibv_context *){NULL}, opened))
            ibv_close_device(opened);
    }
    return shared;
}

EXPORT struct ibv_context **rdma_get_devices(int *count) {
    struct ibv_context *context = shared_context();
    struct ibv_context **list = context ? calloc(2, sizeof *list) : NULL;
    if (list)
        list[0] = context;
    if (count)
        *count = list ? 1 : 0;
    return list;
}

EXPORT void rdma_free_devices(struct ibv_context **list) {
    free(list);
}

EXPORT struct rdma_event_channel *rdma_create_event_channel(void) {
    struct ibv_context *context = shared_context();
    int events = context ? eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC) : -1;
    if (events < 0)
        return NULL;
    long result = CALL(RDMA_CREATE_EVENT_CHANNEL, context, events);
    if (result < 0)
        close(events);
    return as_object(result);
}

EXPORT void rdma_destroy_event_channel(struct rdma_event_channel *channel) {
    CALL(RDMA_DESTROY_EVENT_CHANNEL, channel);
}

// Returns the program's channel, or a new one for a synchronous ID.
static struct rdma_event_channel *channel_for(struct rdma_event_channel *given) {
    struct rdma_event_channel *channel = given ?: rdma_create_event_channel();
    if (channel && !given)
        ((struct channel *)channel)->is_of_synchronous_id = true;
    return channel;
}

static bool is_private(struct rdma_event_channel *channel) {
    return ((struct channel *)channel)->is_of_synchronous_id;
}

bool is_synchronous(struct rdma_cm_id *id) {
    return is_private(id->channel);
}

void drop_last_event(struct rdma_cm_id *id) {
    struct rdma_cm_event *event = id->event;
    id->event = NULL;
    if (event)
        rdma_ack_cm_event(event);
}

EXPORT int rdma_create_id(struct rdma_event_channel *given, struct rdma_cm_id **out, void *context,
                          enum rdma_port_space space) {
    if (!out)
        return as_status(-EINVAL);
    struct rdma_event_channel *channel = channel_for(given);
    if (!channel)
        return -1;
    long result = CALL(RDMA_CREATE_ID, channel, context, space);
    if (result >= 0)
        *out = (struct rdma_cm_id *)result;
    else if (!given)
        rdma_destroy_event_channel(channel);
    return as_status(result);
}

EXPORT int rdma_destroy_id(struct rdma_cm_id *id) {
    if (as_status(CALL(CHECK_ID, id)))
        return -1;
    struct rdma_event_channel *own = is_synchronous(id) ? id->channel : NULL;
    drop_last_event(id);
    long result = CALL(RDMA_DESTROY_ID, id);
    if (result >= 0 && own)
        rdma_destroy_event_channel(own);
    return as_status(result);
}

static long move(struct rdma_cm_id *id, struct rdma_event_channel *given) {
    struct rdma_event_channel *channel = channel_for(given);
    long result = channel ? CALL(RDMA_MIGRATE_ID, id, channel) : -errno;
    if (result < 0 && channel && !given)
        rdma_destroy_event_channel(channel);
    return result;
}

EXPORT int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *given) {
    if (as_status(CALL(CHECK_ID, id)) || as_status(given || !is_synchronous(id) ? 0 : -EINVAL))
        return -1;
    struct rdma_event_channel *old = id->channel;
    drop_last_event(id);
    long result = move(id, given);
    if (result >= 0 && is_private(old))
        rdma_destroy_event_channel(old);
    return as_status(result);
}

static void describe_path(struct rdma_cm_id *id) {
    enum { EXACTLY = 2 };
    struct ibv_port_attr port = {0};
    if (id->verbs->device->transport_type != IBV_TRANSPORT_IB || ibv_query_port(id->verbs, id->port_num, &port))
        return;
    struct rdma_ib_addr *ends = &id->route.addr.addr.ibaddr;
    id->route.num_paths = 1;
    id->route.path_rec = &((struct id *)id)->path;
    *id->route.path_rec = (struct ibv_sa_path_rec){.dgid = ends->dgid,
                                                   .sgid = ends->sgid,
                                                   .hop_limit = 64,
                                                   .reversible = 1,
                                                   .numb_path = 1,
                                                   .pkey = ends->pkey,
                                                   .mtu_selector = EXACTLY,
                                                   .mtu = (uint8_t)port.active_mtu};
}

EXPORT int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **out) {
    if (!channel || !out)
        return as_status(-EINVAL);
    struct rdma_cm_event *event = as_object(verbena_await_event(channel->fd, RDMA_GET_CM_EVENT, channel, NULL, NULL));
    if (!event)
        return -1;
    if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED || event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
        describe_path(event->id);
    // A request to a synchronous ID is synchronous too.
    long result = event->listen_id && is_private(channel) ? move(event->id, NULL) : 0;
    if (result < 0) {
        CALL(RDMA_DESTROY_ID, event->id);
        rdma_ack_cm_event(event);
    } else {
        *out = event;
    }
    return as_status(result);
}

EXPORT int rdma_ack_cm_event(struct rdma_cm_event *event) {
    return as_status(CALL(RDMA_ACK_CM_EVENT, event));
}

int finish(struct rdma_cm_id *id, long result) {
    if (result <= 0 || !is_synchronous(id))
        return as_status(result);
    drop_last_event(id);
    if (rdma_get_cm_event(id->channel, &id->event))
        return -1;
    return as_status(id->event->event == RDMA_CM_EVENT_REJECTED ? -ECONNREFUSED : -abs(id->event->status));
}

#define NAMED(event) [RDMA_CM_EVENT_##event] = "RDMA_CM_EVENT_" #event

EXPORT const char *rdma_event_str(enum rdma_cm_event_type event) {
    static const char *const names[] = {
        NAMED(ADDR_RESOLVED),   NAMED(ADDR_ERROR),       NAMED(ROUTE_RESOLVED), NAMED(ROUTE_ERROR),
        NAMED(CONNECT_REQUEST), NAMED(CONNECT_RESPONSE), NAMED(CONNECT_ERROR),  NAMED(UNREACHABLE),
        NAMED(REJECTED),        NAMED(ESTABLISHED),      NAMED(DISCONNECTED),   NAMED(DEVICE_REMOVAL),
        NAMED(MULTICAST_JOIN),  NAMED(MULTICAST_ERROR),  NAMED(ADDR_CHANGE),    NAMED(TIMEWAIT_EXIT)};
    return (size_t)event < COUNT(names) ? names[event] : "UNKNOWN EVENT";
}
