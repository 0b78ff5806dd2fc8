// Locks a queue pair on one thread, and unlocks it on another.
#include "ends.h"
#include <pthread.h>

static void *complete(void *qp) {
    OK(ibv_wr_complete(qp));
    return NULL;
}

int main(int argc, char **argv) {
    struct end a = open_end(NULL);
    struct ibv_qp_init_attr_ex shape = {.send_cq = a.cq,
                                        .recv_cq = a.cq,
                                        .cap = {.max_send_wr = 1},
                                        .qp_type = IBV_QPT_RC,
                                        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                        .pd = a.pd,
                                        .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
    a.qp = MADE(ibv_create_qp_ex(a.context, &shape));
    connect_to(a.qp, a.qp);
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);
    ibv_wr_start(qp);
    ibv_wr_rdma_write(qp, a.mr->rkey, (uintptr_t)a.bytes);
    pthread_t other;
    if (IS_CORRECTED)
        complete(qp);
    else
        OK(pthread_create(&other, NULL, complete, qp) || pthread_join(other, NULL));
    close_end(&a);
}
