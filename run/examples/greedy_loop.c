// Drains a busy completion queue until it is empty, with a yield, while another starves.
#include "ends.h"
#include <sched.h>
#include <time.h>

static struct end busy, quiet;

// The queue pair is in the error state, so each receive completes at once.
static bool serve(struct end *end) {
    struct ibv_wc wc;
    return ibv_poll_cq(end->cq, 1, &wc) == 1 && (end == &quiet || post_receive(end, 0, element(end, 0, 8)) == 0);
}

int main(int argc, char **argv) {
    open_pair(&busy, &quiet, IBV_QPT_RC);
    for (struct end *end = &busy; end; end = end == &busy ? &quiet : NULL) {
        OK(post_receive(end, 0, element(end, 0, 8)) || post_receive(end, 0, element(end, 8, 8)));
        OK(ibv_modify_qp(end->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
    }
    for (time_t stop = time(NULL) + (IS_CORRECTED ? 4 : 30); time(NULL) < stop;) {
        for (int taken = 0; (!IS_CORRECTED || taken < 64) && time(NULL) < stop && serve(&busy); taken++)
            sched_yield();
        serve(&quiet);
    }
    close_pair(&busy, &quiet);
}
