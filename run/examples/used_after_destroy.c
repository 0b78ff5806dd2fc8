// Polls a completion queue that it has destroyed.
#include "ends.h"

int main(int argc, char **argv) {
    struct ibv_cq *cq = MADE(ibv_create_cq(open_device(), DEPTH, NULL, NULL, 0));
    if (!IS_CORRECTED)
        OK(ibv_destroy_cq(cq));
    OK(ibv_poll_cq(cq, 1, &(struct ibv_wc){0}));
    OK(ibv_destroy_cq(cq));
}
