// Signals no request, so no place in the send queue is ever free again.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    for (int i = 1; i <= 2 * DEPTH; i++) {
        struct ibv_send_wr write = rdma(IBV_WR_RDMA_WRITE, &b, 0), *bad;
        write.send_flags = IS_CORRECTED && i % DEPTH == 0 ? IBV_SEND_SIGNALED : 0;
        OK(ibv_post_send(a.qp, &write, &bad));
        if (write.send_flags)
            COMPLETES(a, IBV_WC_SUCCESS);
    }
    close_pair(&a, &b);
}
