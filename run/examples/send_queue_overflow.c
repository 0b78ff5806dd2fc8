// Posts more requests than the send queue holds, without polling.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    for (int i = 0; i < 2 * DEPTH; i++) {
        if (IS_CORRECTED && i >= DEPTH)
            COMPLETES(a, IBV_WC_SUCCESS);
        OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), element(&a, 0, 8)));
    }
    close_pair(&a, &b);
}
