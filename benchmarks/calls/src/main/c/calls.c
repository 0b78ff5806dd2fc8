/* What Calls.java measures, from C. */
#include <stdio.h>
#include <time.h>

#include <infiniband/verbs.h>

#define BATCH 1024
#define ROUNDS 100000

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void) {
    static char data[64];
    struct ibv_qp *qp = ibv_create_qp(NULL, NULL);
    struct ibv_cq *cq = ibv_create_cq(NULL, BATCH, NULL, NULL, 0);
    struct ibv_send_wr *bad;
    struct ibv_wc wc;
    double posting = 0, polling = 0, idling = 0;

    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (int id = 0; id < BATCH; id++) {
            struct ibv_sge sge = {.addr = (uintptr_t)data, .length = sizeof(data)};
            struct ibv_send_wr wr = {
                .wr_id = id, .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
            ibv_post_send(qp, &wr, &bad);
        }
        double posted = now();
        for (int id = 0; id < BATCH; id++)
            ibv_poll_cq(cq, 1, &wc);
        double polled = now();
        for (int id = 0; id < BATCH; id++)
            ibv_poll_cq(cq, 1, &wc);
        posting += posted - start;
        polling += polled - posted;
        idling += now() - polled;
    }
    double calls = (double)ROUNDS * BATCH;
    printf("C, in ns: emptyPoll %.1f, poll %.1f, post %.1f\n", idling / calls, polling / calls, posting / calls);
    return 0;
}
