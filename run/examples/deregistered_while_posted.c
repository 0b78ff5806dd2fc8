// Deregisters the source of a Write before the Write has completed.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    struct ibv_mr *mr = MADE(ibv_reg_mr(a.pd, a.bytes, 64, 0));
    OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), (struct ibv_sge){(uintptr_t)a.bytes, 64, mr->lkey}));
    if (IS_CORRECTED)
        COMPLETES(a, IBV_WC_SUCCESS);
    OK(ibv_dereg_mr(mr));
    close_pair(&a, &b);
}
