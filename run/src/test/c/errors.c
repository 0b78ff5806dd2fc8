// What wrong calls get: the error number, completion status or event of the man pages, and never a crash.
#include "harness.h"
#include <dlfcn.h>
#include <sys/mman.h>

static struct end a, b;

static enum ibv_qp_state state_of(struct ibv_qp *qp) {
    struct ibv_qp_attr attr;
    OK(ibv_query_qp(qp, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}));
    return attr.qp_state;
}

CASE(a_queue_pair_takes_only_legal_steps_and_work) {
    a = open_end(NULL);
    struct ibv_qp_init_attr shape = shape_of(&a, IBV_QPT_RC);
    a.qp = MADE(ibv_create_qp(a.pd, &shape));
    EQUAL(post_receive(&a, 1, element(&a, 0, 1)), EINVAL);
    EQUAL(ibv_modify_qp(a.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTS}, IBV_QP_STATE), EINVAL);
    EQUAL(ibv_modify_qp(a.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT}, IBV_QP_STATE), EINVAL);
    EQUAL(state_of(a.qp), IBV_QPS_RESET);
    to_init(a.qp);
    EQUAL(post(&a, SEND, element(&a, 0, 1)), EINVAL);
    OK(ibv_close_device(a.context));
    free(a.bytes);
}

CASE(a_full_queue_names_the_first_request_that_it_refuses) {
    open_pair(&a, &b, IBV_QPT_RC);
    struct ibv_send_wr list[DEPTH + 2], *bad = NULL;
    for (int i = 0; i < DEPTH + 2; i++) {
        list[i] = rdma(IBV_WR_RDMA_WRITE, &b, 0);
        list[i].next = i <= DEPTH ? &list[i + 1] : NULL;
    }
    EQUAL(ibv_post_send(a.qp, list, &bad), ENOMEM);
    EQUAL(bad - list, DEPTH);
    for (int i = 0; i <= DEPTH; i++)
        EQUAL(post_receive(&b, 1, element(&b, (size_t)i, 1)), i < DEPTH ? 0 : ENOMEM);
    EQUAL(post(&b, (struct ibv_send_wr){.send_flags = IBV_SEND_INLINE}, element(&b, 0, 2000)), EINVAL);
    EQUAL(ibv_post_send(b.qp, &(struct ibv_send_wr){.sg_list = (struct ibv_sge[3]){{0}}, .num_sge = 3}, &bad), EINVAL);
    close_pair(&a, &b);
}

CASE(a_bad_element_fails_in_its_turn_and_flushes_the_rest) {
    for (int mistake = 0; mistake < 3; mistake++) {
        open_pair(&a, &b, IBV_QPT_RC);
        struct ibv_sge sge = mistake == 0   ? element(&a, BYTES - 4, 8)
                             : mistake == 1 ? element(&b, 0, 8)
                                            : element(&a, 0, 8);
        sge.lkey += mistake == 2;
        a.bytes[0] = 'x';
        OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), element(&a, 0, 1)));
        OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 1), sge));
        OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 2), element(&a, 0, 1)));
        COMPLETES(a, IBV_WC_SUCCESS);
        COMPLETES(a, IBV_WC_LOC_PROT_ERR);
        COMPLETES(a, IBV_WC_WR_FLUSH_ERR);
        CHECK(memcmp(b.bytes, "x\0\0", 3) == 0 && state_of(a.qp) == IBV_QPS_ERR);
        close_pair(&a, &b);
    }
}

CASE(a_write_beyond_the_region_fails_at_both_ends) {
    open_pair(&a, &b, IBV_QPT_RC);
    OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, BYTES - 4), element(&a, 0, 8)));
    COMPLETES(a, IBV_WC_REM_ACCESS_ERR);
    struct ibv_async_event event = next_event(b.context);
    CHECK(event.event_type == IBV_EVENT_QP_ACCESS_ERR && event.element.qp == b.qp);
    close_pair(&a, &b);
}

CASE(a_send_needs_a_receive_that_is_long_enough) {
    open_pair(&a, &b, IBV_QPT_RC);
    OK(post(&a, SEND, element(&a, 0, 8)));
    COMPLETES(a, IBV_WC_RNR_RETRY_EXC_ERR);
    close_pair(&a, &b);
    open_pair(&a, &b, IBV_QPT_RC);
    OK(post_receive(&b, 1, element(&b, 0, 4)));
    OK(post(&a, SEND, element(&a, 0, 8)));
    COMPLETES(b, IBV_WC_LOC_LEN_ERR);
    COMPLETES(a, IBV_WC_REM_INV_REQ_ERR);
    close_pair(&a, &b);
}

CASE(an_overrun_is_an_event) {
    a = open_end(NULL);
    struct ibv_qp_init_attr shape = shape_of(&a, IBV_QPT_RC);
    shape.send_cq = MADE(ibv_create_cq(a.context, 1, NULL, NULL, 0));
    a.qp = MADE(ibv_create_qp(a.pd, &shape));
    connect_to(a.qp, a.qp);
    for (int i = 0; i < shape.send_cq->cqe + 1; i++)
        OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &a, 8), element(&a, 0, 1)));
    struct ibv_async_event event = next_event(a.context);
    CHECK(event.event_type == IBV_EVENT_CQ_ERR && event.element.cq == shape.send_cq);
    OK(ibv_close_device(a.context));
    free(a.bytes);
}

CASE(what_is_in_use_stays_and_what_is_destroyed_is_refused) {
    open_pair(&a, &b, IBV_QPT_RC);
    EQUAL(ibv_dealloc_pd(a.pd), EBUSY);
    EQUAL(ibv_destroy_cq(a.cq), EBUSY);
    EQUAL(ibv_destroy_comp_channel(a.channel), EBUSY);
    close_pair(&a, &b);
    EQUAL(post(&a, SEND, (struct ibv_sge){0}), EINVAL);
    CHECK(ibv_poll_cq(a.cq, 1, &(struct ibv_wc){0}) < 0);
    EQUAL(ibv_destroy_qp(a.qp), EINVAL);
    EQUAL(ibv_dereg_mr(a.mr), EINVAL);
    FAILS(!ibv_alloc_pd(a.context), EINVAL);
    FAILS(ibv_close_device(a.context) == -1, EINVAL);
}

CASE(wild_pointers_are_errors) {
    open_pair(&a, &b, IBV_QPT_RC);
    void *nowhere = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ibv_send_wr *bad;
    FAILS(!ibv_open_device(nowhere), EINVAL);
    FAILS(!ibv_create_qp(NULL, &(struct ibv_qp_init_attr){0}), EINVAL);
    FAILS(!ibv_create_qp(a.pd, NULL), EINVAL);
    FAILS(!ibv_create_cq(a.context, -1, NULL, NULL, 0), EINVAL);
    FAILS(!ibv_reg_mr(a.pd, nowhere, 4096, 0), EFAULT);
    FAILS(!ibv_reg_mr(a.pd, a.bytes, 8, IBV_ACCESS_REMOTE_WRITE), EINVAL);
    EQUAL(ibv_destroy_qp(nowhere), EINVAL);
    EQUAL(ibv_query_port(a.context, 2, &(struct ibv_port_attr){0}), EINVAL);
    // Often enough to reach compiled code, which reports a fault in another way.
    for (int i = 0; i < 20000; i++) {
        CHECK(ibv_post_send(a.qp, nowhere, &bad) != 0);
        CHECK(ibv_modify_qp(a.qp, nowhere, IBV_QP_STATE) != 0);
    }
    EQUAL(state_of(a.qp), IBV_QPS_RTS);
    OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), element(&a, 0, 1)));
    COMPLETES(a, IBV_WC_SUCCESS);
    close_pair(&a, &b);
}

CASE(registered_memory_that_is_unmapped_fails_its_requests) {
    for (int role = 0; role < 2; role++) {
        open_pair(&a, &b, IBV_QPT_RC);
        char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        struct ibv_mr *mr = MADE(ibv_reg_mr(role ? b.pd : a.pd, pages, 8192, ALL_ACCESS));
        // Unlike munmap, this keeps other mappings out of the range.
        OK(mprotect(pages, 8192, PROT_NONE));
        struct ibv_send_wr into = {.opcode = IBV_WR_RDMA_WRITE, .wr.rdma = {(uintptr_t)pages, mr->rkey}};
        OK(role ? post(&a, into, element(&a, 0, 8192))
                : post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), (struct ibv_sge){(uintptr_t)pages, 8192, mr->lkey}));
        COMPLETES(a, role ? IBV_WC_REM_OP_ERR : IBV_WC_LOC_PROT_ERR);
        OK(ibv_dereg_mr(mr));
        close_pair(&a, &b);
    }
    exchange();
}

CASE(registering_again_cannot_make_read_only_memory_writable) {
    a = open_end(NULL);
    void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ibv_mr *mr = MADE(ibv_reg_mr(a.pd, page, 4096, 0));
    FAILS(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS) == IBV_REREG_MR_ERR_INPUT, EFAULT);
    FAILS(ibv_rereg_mr(a.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, page, 4096, 0) == IBV_REREG_MR_ERR_INPUT, EFAULT);
    FAILS(ibv_rereg_mr(NULL, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0) == IBV_REREG_MR_ERR_INPUT, EINVAL);
    // What the flags do not name is ignored.
    OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, page, 8, ALL_ACCESS));
    OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 8, IBV_ACCESS_REMOTE_READ));
    OK(ibv_dereg_mr(mr));
    close_end(&a);
    OK(ibv_close_device(a.context));
}

// Older headers lack the function.
CASE(every_opcode_has_a_name) {
    const char *(*name_of)(int) = MADE(dlsym(RTLD_DEFAULT, "ibv_wr_opcode_str"));
    OK(strcmp(MADE(name_of(IBV_WR_RDMA_READ)), "rdma-read"));
    OK(strcmp(MADE(name_of(-1)), "unknown"));
}

CASE(what_the_device_lacks_says_so) {
    a = open_end(NULL);
    struct ibv_qp_init_attr shape = shape_of(&a, IBV_QPT_RAW_PACKET);
    FAILS(!ibv_create_qp(a.pd, &shape), EOPNOTSUPP);
    FAILS(!ibv_open_xrcd(a.context, &(struct ibv_xrcd_init_attr){0}), EOPNOTSUPP);
    FAILS(!ibv_alloc_dm(a.context, &(struct ibv_alloc_dm_attr){0}), EOPNOTSUPP);
    FAILS(!ibv_reg_mr(a.pd, a.bytes, 8, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
    FAILS(!ibv_reg_dmabuf_mr(a.pd, 0, 8, 0, 0, 0), EOPNOTSUPP);
    FAILS(!ibv_import_pd(a.context, 0), EOPNOTSUPP);
    close_end(&a);
    OK(ibv_close_device(a.context));
}
