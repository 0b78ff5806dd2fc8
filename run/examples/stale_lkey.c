// Registers a buffer anew, and goes on with an element that has the old key.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    struct ibv_sge sge = element(&a, 0, 8);
    OK(ibv_dereg_mr(a.mr));
    a.mr = MADE(ibv_reg_mr(a.pd, a.bytes, BYTES, ALL_ACCESS));
    if (IS_CORRECTED)
        sge.lkey = a.mr->lkey;
    OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), sge));
    COMPLETES(a, IBV_WC_SUCCESS);
    close_pair(&a, &b);
}
