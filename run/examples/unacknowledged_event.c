// Never acknowledges a completion event, so destroying the queue waits for ever.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    OK(ibv_req_notify_cq(a.cq, false));
    OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), element(&a, 0, 8)));
    OK(ibv_get_cq_event(a.channel, &a.cq, &(void *){0}));
    if (IS_CORRECTED)
        ibv_ack_cq_events(a.cq, 1);
    COMPLETES(a, IBV_WC_SUCCESS);
    close_pair(&a, &b);
}
