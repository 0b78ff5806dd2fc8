// What right programs do, and rely on.
#include "harness.h"
#include <arpa/inet.h>
#include <pthread.h>

static struct end a, b;

CASE(a_send_is_scattered_and_carries_immediate_data) {
    open_pair(&a, &b, IBV_QPT_RC);
    for (int i = 0; i < 3000; i++)
        a.bytes[i] = (char)(i % 251);
    struct ibv_sge into[] = {element(&b, 8000, 1000), element(&b, 0, 4000)};
    struct ibv_recv_wr *bad;
    OK(ibv_post_recv(b.qp, &(struct ibv_recv_wr){.wr_id = 7, .sg_list = into, .num_sge = 2}, &bad));
    OK(post(&a, (struct ibv_send_wr){.wr_id = 8, .opcode = IBV_WR_SEND_WITH_IMM, .imm_data = htonl(0x01020304)},
            element(&a, 0, 3000)));
    struct ibv_wc wc = COMPLETES(b, IBV_WC_SUCCESS);
    CHECK(wc.wr_id == 7 && wc.opcode == IBV_WC_RECV && wc.byte_len == 3000 && wc.qp_num == b.qp->qp_num);
    CHECK(wc.wc_flags == IBV_WC_WITH_IMM && ntohl(wc.imm_data) == 0x01020304);
    OK(memcmp(b.bytes + 8000, a.bytes, 1000) || memcmp(b.bytes, a.bytes + 1000, 2000));
    EQUAL(COMPLETES(a, IBV_WC_SUCCESS).wr_id, 8);
    close_pair(&a, &b);
}

CASE(inline_data_needs_no_region_and_is_copied_at_the_post) {
    open_pair(&a, &b, IBV_QPT_UC);
    char text[] = "inline";
    OK(post_receive(&b, 1, element(&b, 0, 64)));
    OK(post(&a, (struct ibv_send_wr){.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE},
            (struct ibv_sge){(uintptr_t)text, sizeof text, 0}));
    memset(text, 0, sizeof text);
    COMPLETES(b, IBV_WC_SUCCESS);
    OK(strcmp(b.bytes, "inline"));
    close_pair(&a, &b);
}

// The target makes no call, so the device's own thread must place the data.
CASE(a_write_lands_while_its_target_only_watches_memory) {
    open_pair(&a, &b, IBV_QPT_RC);
    for (char round = 1; round < DEPTH; round++) {
        a.bytes[(int)round] = round;
        OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 100), element(&a, (size_t)round, 1)));
        while (__atomic_load_n(&b.bytes[100], __ATOMIC_ACQUIRE) != round) {
        }
    }
    close_pair(&a, &b);
}

CASE(reads_and_atomics_use_the_peers_pointers) {
    open_pair(&a, &b, IBV_QPT_RC);
    uint64_t *word = (uint64_t *)b.bytes, *result = (uint64_t *)a.bytes;
    struct ibv_send_wr atomic = {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                                 .wr.atomic = {(uintptr_t)word, 5, 99, b.mr->rkey}};
    OK(post(&a, atomic, element(&a, 0, 8)));
    atomic.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
    OK(post(&a, atomic, element(&a, 8, 8)));
    OK(post(&a, rdma(IBV_WR_RDMA_READ, &b, 0), element(&a, 16, 8)));
    EQUAL(COMPLETES(a, IBV_WC_SUCCESS).opcode, IBV_WC_FETCH_ADD);
    EQUAL(COMPLETES(a, IBV_WC_SUCCESS).opcode, IBV_WC_COMP_SWAP);
    EQUAL(COMPLETES(a, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_READ);
    CHECK(result[0] == 0 && result[1] == 5 && result[2] == 99);
    close_pair(&a, &b);
}

CASE(a_window_opens_a_range_until_the_peer_invalidates_it) {
    open_pair(&a, &b, IBV_QPT_RC);
    struct ibv_mw *window = MADE(ibv_alloc_mw(b.pd, IBV_MW_TYPE_2));
    uint32_t key = ibv_inc_rkey(window->rkey);
    struct ibv_send_wr bind = {.opcode = IBV_WR_BIND_MW,
                               .bind_mw = {window, key, {b.mr, (uintptr_t)b.bytes + 64, 8, IBV_ACCESS_REMOTE_WRITE}}};
    OK(post(&b, bind, element(&b, 0, 0)));
    EQUAL(COMPLETES(b, IBV_WC_SUCCESS).opcode, IBV_WC_BIND_MW);
    struct ibv_send_wr write = {.opcode = IBV_WR_RDMA_WRITE, .wr.rdma = {(uintptr_t)b.bytes + 64, key}};
    strcpy(a.bytes, "through");
    OK(post(&a, write, element(&a, 0, 8)));
    COMPLETES(a, IBV_WC_SUCCESS);
    OK(strcmp(b.bytes + 64, "through"));
    OK(post_receive(&b, 1, element(&b, 0, 8)));
    OK(post(&a, (struct ibv_send_wr){.opcode = IBV_WR_SEND_WITH_INV, .invalidate_rkey = key}, element(&a, 0, 0)));
    struct ibv_wc wc = COMPLETES(b, IBV_WC_SUCCESS);
    CHECK(wc.wc_flags == IBV_WC_WITH_INV && wc.invalidated_rkey == key);
    COMPLETES(a, IBV_WC_SUCCESS);
    OK(post(&a, write, element(&a, 0, 8)));
    COMPLETES(a, IBV_WC_REM_ACCESS_ERR);
    OK(ibv_dealloc_mw(window));
    close_pair(&a, &b);
}

CASE(a_group_member_hears_a_datagram_and_can_answer_it) {
    open_pair(&a, &b, IBV_QPT_UD);
    struct ibv_ah_attr attr = address_of(a.context);
    inet_pton(AF_INET6, "::ffff:233.252.0.7", attr.grh.dgid.raw);
    OK(ibv_attach_mcast(b.qp, &attr.grh.dgid, 0));
    struct ibv_ah *group = MADE(ibv_create_ah(a.pd, &attr));
    OK(post_receive(&b, 1, element(&b, 0, 100)));
    OK(post_receive(&a, 2, element(&a, 100, 100)));
    OK(post(&a, (struct ibv_send_wr){.opcode = IBV_WR_SEND, .wr.ud = {group, 0xFFFFFF, QKEY}}, element(&a, 0, 5)));
    COMPLETES(a, IBV_WC_SUCCESS);
    struct ibv_wc wc = COMPLETES(b, IBV_WC_SUCCESS);
    CHECK(wc.byte_len == 45 && wc.src_qp == a.qp->qp_num && wc.wc_flags & IBV_WC_GRH);
    struct ibv_ah *back = MADE(ibv_create_ah_from_wc(b.pd, &wc, (struct ibv_grh *)b.bytes, 1));
    OK(post(&b, (struct ibv_send_wr){.opcode = IBV_WR_SEND, .wr.ud = {back, wc.src_qp, QKEY}}, element(&b, 200, 1)));
    EQUAL(COMPLETES(a, IBV_WC_SUCCESS).wr_id, 2);
    COMPLETES(b, IBV_WC_SUCCESS);
    OK(ibv_detach_mcast(b.qp, &attr.grh.dgid, 0) || ibv_destroy_ah(group) || ibv_destroy_ah(back));
    close_pair(&a, &b);
}

CASE(a_channel_is_a_descriptor_with_one_event_for_each_request) {
    open_pair(&a, &b, IBV_QPT_RC);
    struct ibv_cq *cq;
    void *context;
    OK(fcntl(b.channel->fd, F_SETFL, O_NONBLOCK) || fcntl(b.context->async_fd, F_SETFL, O_NONBLOCK));
    FAILS(ibv_get_async_event(b.context, &(struct ibv_async_event){0}) == -1, EAGAIN);
    for (int i = 0; i < 3; i++)
        OK(post_receive(&b, 1, element(&b, (size_t)i, 1)));
    OK(ibv_req_notify_cq(b.cq, true));
    OK(post(&a, SEND, element(&a, 0, 1)));
    COMPLETES(b, IBV_WC_SUCCESS);
    FAILS(ibv_get_cq_event(b.channel, &cq, &context) == -1, EAGAIN);
    OK(post(&a, (struct ibv_send_wr){.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SOLICITED}, element(&a, 0, 1)));
    CHECK(is_readable(b.channel->fd, -1));
    OK(ibv_get_cq_event(b.channel, &cq, &context));
    CHECK(cq == b.cq && context == b.bytes);
    ibv_ack_cq_events(cq, 1);
    OK(post(&a, SEND, element(&a, 0, 1)));
    COMPLETES(b, IBV_WC_SUCCESS);
    COMPLETES(b, IBV_WC_SUCCESS);
    CHECK(!is_readable(b.channel->fd, 0));
    close_pair(&a, &b);
}

CASE(a_shared_queue_reports_its_limit_and_a_queue_pairs_last_receive) {
    a = open_end(NULL);
    b = open_end(a.context);
    struct ibv_srq *srq = MADE(ibv_create_srq(b.pd, &(struct ibv_srq_init_attr){.attr = {4, 1, 0}}));
    struct ibv_qp_init_attr shapes[] = {shape_of(&a, IBV_QPT_RC), shape_of(&b, IBV_QPT_RC)};
    shapes[1].srq = srq;
    a.qp = MADE(ibv_create_qp(a.pd, &shapes[0]));
    b.qp = MADE(ibv_create_qp(b.pd, &shapes[1]));
    connect_to(a.qp, b.qp);
    connect_to(b.qp, a.qp);
    struct ibv_recv_wr *bad;
    for (size_t i = 0; i < 2; i++) {
        struct ibv_sge sge = element(&b, i, 1);
        OK(ibv_post_srq_recv(srq, &(struct ibv_recv_wr){.sg_list = &sge, .num_sge = 1}, &bad));
    }
    OK(ibv_modify_srq(srq, &(struct ibv_srq_attr){.srq_limit = 2}, IBV_SRQ_LIMIT));
    OK(post(&a, SEND, element(&a, 0, 1)));
    struct ibv_async_event event = next_event(b.context);
    CHECK(event.event_type == IBV_EVENT_SRQ_LIMIT_REACHED && event.element.srq == srq);
    OK(ibv_modify_qp(b.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
    event = next_event(b.context);
    CHECK(event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED && event.element.qp == b.qp);
    OK(ibv_destroy_qp(b.qp) || ibv_destroy_srq(srq));
    b.qp = NULL;
    close_pair(&a, &b);
}

CASE(a_reset_drops_work_and_the_queue_pair_serves_again) {
    open_pair(&a, &b, IBV_QPT_RC);
    OK(post_receive(&b, 1, element(&b, 0, 8)));
    struct ibv_qp_attr reset = {.qp_state = IBV_QPS_RESET};
    OK(ibv_modify_qp(a.qp, &reset, IBV_QP_STATE) || ibv_modify_qp(b.qp, &reset, IBV_QP_STATE));
    connect_to(a.qp, b.qp);
    connect_to(b.qp, a.qp);
    OK(post_receive(&b, 2, element(&b, 0, 8)));
    OK(post(&a, SEND, element(&a, 0, 8)));
    EQUAL(COMPLETES(b, IBV_WC_SUCCESS).wr_id, 2);
    close_pair(&a, &b);
}

enum { THREADS = 4, ADDITIONS = 250 };

static void *add(void *offset) {
    struct ibv_send_wr wr = {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                             .wr.atomic = {(uintptr_t)b.bytes, 1, 0, b.mr->rkey}};
    for (int i = 0; i < ADDITIONS; i++) {
        OK(post(&a, wr, element(&a, (size_t)offset, 8)));
        COMPLETES(a, IBV_WC_SUCCESS);
    }
    return NULL;
}

CASE(threads_share_a_queue_pair_and_a_completion_queue) {
    open_pair(&a, &b, IBV_QPT_RC);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        OK(pthread_create(&threads[i], NULL, add, (void *)(8 * i)));
    for (int i = 0; i < THREADS; i++)
        OK(pthread_join(threads[i], NULL));
    EQUAL(*(uint64_t *)b.bytes, THREADS * ADDITIONS);
    close_pair(&a, &b);
}

CASE(an_extended_batch_is_posted_whole_or_not_at_all) {
    a = open_end(NULL);
    struct ibv_cq_ex *cq = MADE(ibv_create_cq_ex(a.context, &(struct ibv_cq_init_attr_ex){.cqe = DEPTH}));
    struct ibv_qp_init_attr_ex shape = {.send_cq = ibv_cq_ex_to_cq(cq),
                                        .recv_cq = a.cq,
                                        .cap = {2, 1, 1, 1, 16},
                                        .qp_type = IBV_QPT_RC,
                                        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                        .pd = a.pd,
                                        .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
    struct ibv_qp_ex *qp = MADE(ibv_qp_to_qp_ex(MADE(ibv_create_qp_ex(a.context, &shape))));
    connect_to(&qp->qp_base, &qp->qp_base);
    for (unsigned count = 3; count >= 2; count--) {
        ibv_wr_start(qp);
        for (qp->wr_id = 0; qp->wr_id < count; qp->wr_id++) {
            qp->wr_flags = qp->wr_id == count - 1 ? IBV_SEND_SIGNALED : 0;
            ibv_wr_rdma_write(qp, a.mr->rkey, (uintptr_t)a.bytes + qp->wr_id);
            ibv_wr_set_inline_data(qp, count == 2 ? "y" : "n", 1);
        }
        EQUAL(ibv_wr_complete(qp), count == 2 ? 0 : ENOMEM);
    }
    while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) == ENOENT) {
    }
    CHECK(cq->status == IBV_WC_SUCCESS && cq->wr_id == 1 && ibv_wc_read_opcode(cq) == IBV_WC_RDMA_WRITE);
    ibv_end_poll(cq);
    OK(strcmp(a.bytes, "yy"));
    OK(ibv_destroy_qp(&qp->qp_base) || ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
    close_end(&a);
    OK(ibv_close_device(a.context));
}
