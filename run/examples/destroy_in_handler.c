// Destroys an ID while it handles that ID's event. The call waits for the acknowledgement, which only this thread could
// give.
#include "ends.h"
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>

int main(int argc, char **argv) {
    struct rdma_event_channel *channel = MADE(rdma_create_event_channel());
    struct rdma_cm_id *id;
    struct rdma_cm_event *event;
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    OK(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) || rdma_resolve_addr(id, NULL, (struct sockaddr *)&peer, 1000));
    OK(rdma_get_cm_event(channel, &event));
    if (IS_CORRECTED)
        OK(rdma_ack_cm_event(event));
    OK(rdma_destroy_id(id));
    rdma_destroy_event_channel(channel);
}
