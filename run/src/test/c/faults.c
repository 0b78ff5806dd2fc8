// What a program sees of --faults, --limits and the guard. The test gives each case the option that its comment names.
#include "harness.h"
#include <arpa/inet.h>
#include <malloc.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>

static struct end a, b;

// ibv_open_device=EMFILE, ibv_reg_mr=ENOMEM@3, ibv_post_send=EAGAIN@2, ibv_poll_cq=EIO, ibv_get_cq_event=EINTR
CASE(the_chosen_calls_fail_and_do_nothing) {
    FAILS(!ibv_open_device(*ibv_get_device_list(NULL)), EMFILE);
    open_pair(&a, &b, IBV_QPT_RC);
    FAILS(!ibv_reg_mr(a.pd, a.bytes, 8, 0), ENOMEM);
    OK(ibv_dereg_mr(MADE(ibv_reg_mr(a.pd, a.bytes, 8, 0))) || ibv_req_notify_cq(a.cq, false));
    strcpy(a.bytes, "abc");
    for (size_t i = 0; i < 3; i++)
        EQUAL(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, i), element(&a, i, 1)), i == 1 ? EAGAIN : 0);
    FAILS(ibv_get_cq_event(a.channel, &a.cq, &(void *){0}) == -1, EINTR);
    OK(ibv_get_cq_event(a.channel, &a.cq, &(void *){0}));
    ibv_ack_cq_events(a.cq, 1);
    FAILS(ibv_poll_cq(a.cq, 1, &(struct ibv_wc){0}) < 0, EIO);
    COMPLETES(a, IBV_WC_SUCCESS);
    COMPLETES(a, IBV_WC_SUCCESS);
    OK(memcmp(b.bytes, "a\0c", 3));
    close_pair(&a, &b);
}

// send=REM_ACCESS_ERR@2, receive=LOC_LEN_ERR@2
CASE(the_chosen_requests_fail) {
    open_pair(&a, &b, IBV_QPT_RC);
    strcpy(a.bytes, "abc");
    for (size_t i = 0; i < 3; i++)
        OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, i), element(&a, i, 1)));
    COMPLETES(a, IBV_WC_SUCCESS);
    COMPLETES(a, IBV_WC_REM_ACCESS_ERR);
    COMPLETES(a, IBV_WC_WR_FLUSH_ERR);
    OK(memcmp(b.bytes, "a\0\0", 3));
    close_pair(&a, &b);
    open_pair(&a, &b, IBV_QPT_RC);
    for (size_t i = 0; i < 2; i++)
        OK(post_receive(&b, i, element(&b, i, 1)) || post(&a, SEND, element(&a, 0, 1)));
    COMPLETES(b, IBV_WC_SUCCESS);
    EQUAL(COMPLETES(b, IBV_WC_LOC_LEN_ERR).wr_id, 1);
    close_pair(&a, &b);
}

static enum ibv_port_state port_state(struct ibv_context *context) {
    struct ibv_port_attr port;
    OK(ibv_query_port(context, 1, &port));
    return port.state;
}

// down=1s+1s
CASE(the_port_goes_down_and_comes_back) {
    open_pair(&a, &b, IBV_QPT_RC);
    struct ibv_async_event event = next_event(a.context);
    CHECK(event.event_type == IBV_EVENT_PORT_ERR && event.element.port_num == 1);
    a.bytes[0] = 'x';
    OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), element(&a, 0, 1)));
    // This thread may have been paused until the port was back.
    CHECK((port_state(a.context) == IBV_PORT_DOWN && b.bytes[0] == 0) || is_readable(a.context->async_fd, 0));
    EQUAL(next_event(a.context).event_type, IBV_EVENT_PORT_ACTIVE);
    EQUAL(port_state(a.context), IBV_PORT_ACTIVE);
    COMPLETES(a, IBV_WC_SUCCESS);
    EQUAL(b.bytes[0], 'x');
    close_pair(&a, &b);
}

// cxgb4,memlock=64k,mtu=1024
CASE(lower_limits_are_shown_and_kept) {
    open_pair(&a, &b, IBV_QPT_RC);
    struct ibv_device_attr device;
    struct ibv_port_attr port;
    OK(ibv_query_device(a.context, &device) || ibv_query_port(a.context, 1, &port));
    CHECK(device.max_sge == 4 && device.atomic_cap == IBV_ATOMIC_NONE && port.active_mtu == IBV_MTU_1024);
    struct ibv_qp_init_attr wide = shape_of(&a, IBV_QPT_RC), inline_ = wide;
    wide.cap.max_send_sge = 5;
    inline_.cap.max_inline_data = 281;
    FAILS(!ibv_create_qp(a.pd, &wide), EINVAL);
    FAILS(!ibv_create_qp(a.pd, &inline_), EINVAL);
    FAILS(!ibv_create_cq(a.context, 65519, NULL, NULL, 0), EINVAL);
    FAILS(!ibv_alloc_mw(a.pd, IBV_MW_TYPE_1), EOPNOTSUPP);
    EQUAL(post(&a, rdma(IBV_WR_ATOMIC_FETCH_AND_ADD, &b, 0), element(&a, 0, 8)), EINVAL);
    // Each end has locked up to 20 KiB.
    static char more[40 << 10];
    FAILS(!ibv_reg_mr(a.pd, more, sizeof more, 0), ENOMEM);
    close_end(&b);
    OK(ibv_dereg_mr(MADE(ibv_reg_mr(a.pd, more, sizeof more, 0))));
    close_end(&a);
}

// --guard-skip leak
CASE(a_buffer_is_reused_once_a_write_has_answered) {
    open_pair(&a, &b, IBV_QPT_RC);
    static char source;
    struct ibv_mr *mr = MADE(ibv_reg_mr(a.pd, &source, 1, 0));
    for (source = 1; source <= 4; source++) {
        OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), (struct ibv_sge){(uintptr_t)&source, 1, mr->lkey}));
        while (*(volatile char *)b.bytes != source) {
        }
        OK(post(&b, rdma(IBV_WR_RDMA_WRITE, &a, 0), element(&b, 0, 1)));
        COMPLETES(b, IBV_WC_SUCCESS);
        EQUAL(a.bytes[0], source);
    }
    for (int i = 0; i < 4; i++)
        COMPLETES(a, IBV_WC_SUCCESS);
    OK(ibv_dereg_mr(mr));
    close_pair(&a, &b);
}

enum { MAPPED_BYTES = 200000 };
static _Atomic bool is_done;

static void *reallocate(void *unused) {
    while (!is_done) {
        void *volatile block = MADE(realloc(MADE(malloc(MAPPED_BYTES)), 20 * MAPPED_BYTES));
        free(block);
    }
    return NULL;
}

// --guard-skip leak
CASE(one_thread_registers_what_another_has_moved_away_from) {
    // A block that is mapped by itself can go to any thread next.
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES / 2);
    a = open_end(NULL);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        OK(pthread_create(&threads[i], NULL, reallocate, NULL));
    for (int i = 0; i < 5000; i++) {
        void *block = MADE(malloc(MAPPED_BYTES));
        OK(ibv_dereg_mr(MADE(ibv_reg_mr(a.pd, block, MAPPED_BYTES, 0))));
        free(block);
    }
    is_done = true;
    for (int i = 0; i < 3; i++)
        OK(pthread_join(threads[i], NULL));
    close_end(&a);
}

// --guard-skip leak
CASE(a_synchronous_id_owes_no_acknowledgement) {
    struct rdma_cm_id *id;
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_port = htons(1), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    OK(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) || rdma_resolve_addr(id, NULL, (struct sockaddr *)&peer, 0));
}
