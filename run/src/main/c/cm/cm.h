// Verbena's librdmacm. The IDs and their events are Java's. What is left here are the calls that must block as the
// kernel's do, and those that are made of other calls.
#ifndef VERBENA_CM_H
#define VERBENA_CM_H

#include "../library.h"
#include <rdma/rdma_verbs.h>

// Java keeps each at the start of so many zeroed bytes, which stay mapped once it is destroyed.
#define CHANNEL_BYTES 64
#define ID_BYTES 1024

struct channel {
    struct rdma_event_channel channel;
    bool is_of_synchronous_id;
};
_Static_assert(sizeof(struct channel) <= CHANNEL_BYTES, "it must fit where Java has put the rdma_event_channel");
_Static_assert(offsetof(struct channel, is_of_synchronous_id) == 4, "CmChannel reads it there");

struct id {
    struct rdma_cm_id id;
    struct ibv_sa_path_rec path;
    // For the queue pair of each request to a passive endpoint. Its type is 0 if they are to have none.
    struct ibv_qp_init_attr shape;
};
_Static_assert(sizeof(struct id) <= ID_BYTES, "it must fit where Java has put the rdma_cm_id");

// events.c
bool is_synchronous(struct rdma_cm_id *id);

// Takes what Java has returned for a call. If an event is to follow, a synchronous ID waits for that.
int finish(struct rdma_cm_id *id, long result);
void drop_last_event(struct rdma_cm_id *id);

#endif
