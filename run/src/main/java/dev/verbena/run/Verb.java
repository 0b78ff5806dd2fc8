package dev.verbena.run;

import java.util.Locale;

/** What the library's C half can ask for. It has the same names in {@code library.h}. */
enum Verb {
    POST_SEND,
    POST_BATCH("ibv_wr_complete"),
    BIND_MW,
    POST_RECV,
    POST_SRQ_RECV,
    POLL_CQ,
    REQ_NOTIFY_CQ,
    GET_CQ_EVENT,
    ACK_CQ_EVENTS,
    GET_ASYNC_EVENT,
    ACK_ASYNC_EVENT,
    ALLOC_PD,
    DEALLOC_PD,
    REG_MR,
    REREG_MR,
    DEREG_MR,
    ALLOC_MW,
    DEALLOC_MW,
    CREATE_COMP_CHANNEL,
    DESTROY_COMP_CHANNEL,
    CREATE_CQ,
    RESIZE_CQ,
    DESTROY_CQ,
    CREATE_SRQ,
    MODIFY_SRQ,
    QUERY_SRQ,
    DESTROY_SRQ,
    CREATE_QP,
    ALLOCATE_BATCH("ibv_create_qp_ex"),
    MODIFY_QP,
    QUERY_QP,
    DESTROY_QP,
    CREATE_AH,
    INIT_AH_FROM_WC,
    DESTROY_AH,
    ATTACH_MCAST,
    DETACH_MCAST,
    CLOSE_DEVICE,
    EXIT("exit");

    /** What the program has called. */
    final String function;

    Verb() {
        function = "ibv_" + name().toLowerCase(Locale.ROOT);
    }

    Verb(String function) {
        this.function = function;
    }
}
