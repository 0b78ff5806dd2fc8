// Registers a buffer for each request, and never deregisters it.
#include "ends.h"

int main(int argc, char **argv) {
    struct ibv_pd *pd = MADE(ibv_alloc_pd(open_device()));
    static char buffer[64];
    for (int i = 0; i < 3; i++) {
        struct ibv_mr *mr = MADE(ibv_reg_mr(pd, buffer, sizeof buffer, 0));
        if (IS_CORRECTED)
            OK(ibv_dereg_mr(mr));
    }
    if (IS_CORRECTED)
        OK(ibv_dealloc_pd(pd));
}
