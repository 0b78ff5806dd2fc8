// Writes with the key of a region that the peer has replaced.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    struct ibv_send_wr write = rdma(IBV_WR_RDMA_WRITE, &b, 0);
    OK(ibv_dereg_mr(b.mr));
    b.mr = MADE(ibv_reg_mr(b.pd, b.bytes, BYTES, ALL_ACCESS));
    if (IS_CORRECTED)
        write.wr.rdma.rkey = b.mr->rkey;
    OK(post(&a, write, element(&a, 0, 8)));
    COMPLETES(a, IBV_WC_SUCCESS);
    close_pair(&a, &b);
}
