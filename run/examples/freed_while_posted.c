// Frees the target of a Read before the Read has completed.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    char *reply = MADE(malloc(256));
    struct ibv_mr *mr = MADE(ibv_reg_mr(a.pd, reply, 256, IBV_ACCESS_LOCAL_WRITE));
    OK(post(&a, rdma(IBV_WR_RDMA_READ, &b, 0), (struct ibv_sge){(uintptr_t)reply, 256, mr->lkey}));
    if (IS_CORRECTED) {
        COMPLETES(a, IBV_WC_SUCCESS);
        OK(ibv_dereg_mr(mr));
    }
    free(reply);
    close_pair(&a, &b);
}
