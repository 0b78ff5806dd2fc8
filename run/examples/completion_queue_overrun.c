// Has more receives than their completion queue holds, and disconnects, which flushes them all.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a = open_end(NULL);
    struct ibv_qp_init_attr shape = shape_of(&a, IBV_QPT_RC);
    shape.recv_cq = MADE(ibv_create_cq(a.context, IS_CORRECTED ? DEPTH : 4, NULL, NULL, 0));
    a.qp = MADE(ibv_create_qp(a.pd, &shape));
    to_init(a.qp);
    for (int i = 0; i < DEPTH; i++)
        OK(post_receive(&a, i, element(&a, i, 1)));
    OK(ibv_modify_qp(a.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
    for (int i = 0; i < DEPTH; i++)
        EQUAL(next_completion(shape.recv_cq).status, IBV_WC_WR_FLUSH_ERR);
    close_end(&a);
    OK(ibv_destroy_cq(shape.recv_cq));
}
