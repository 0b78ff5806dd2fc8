// Destroys a completion queue before its queue pair, and does not look at the result.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    if (!IS_CORRECTED)
        ibv_destroy_cq(a.cq);
    close_pair(&a, &b);
}
