package dev.verbena.run;

import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;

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

    /** Before {@link #REREG_MR}. It has another name, so that a fault counts the call once. */
    GET_MR_ACCESS("libibverbs"),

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
    OPEN_DEVICE,
    QUERY_DEVICE,
    QUERY_PORT,
    QUERY_GID,
    CLOSE_DEVICE,
    BEGIN_BATCH("ibv_wr_start"),
    FREE("free"),
    EXIT("exit"),
    /** Before the C half reads through an ID. */
    CHECK_ID("librdmacm"),
    RDMA_CREATE_EVENT_CHANNEL,
    RDMA_DESTROY_EVENT_CHANNEL,
    RDMA_CREATE_ID,
    RDMA_DESTROY_ID,
    RDMA_MIGRATE_ID,
    RDMA_SET_OPTION,
    RDMA_BIND_ADDR,
    RDMA_RESOLVE_ADDR,
    RDMA_RESOLVE_ROUTE,
    RDMA_LISTEN,
    RDMA_GET_REQUEST,
    RDMA_CREATE_QP,
    RDMA_CREATE_SRQ,
    RDMA_INIT_QP_ATTR,
    RDMA_CONNECT,
    RDMA_ESTABLISH,
    RDMA_ACCEPT,
    RDMA_REJECT,
    RDMA_NOTIFY,
    RDMA_DISCONNECT,
    RDMA_JOIN_MULTICAST,
    RDMA_LEAVE_MULTICAST,
    RDMA_GET_CM_EVENT,
    RDMA_ACK_CM_EVENT;

    /** What the program has called. */
    final String function;

    Verb() {
        function = (isOfCm() ? "" : "ibv_") + name().toLowerCase(Locale.ROOT);
    }

    Verb(String function) {
        this.function = function;
    }

    boolean isOfCm() {
        return name().startsWith("RDMA_");
    }

    /** Returns the functions that have a way to tell of a failure. */
    static List<String> thatCanFail() {
        Set<Verb> others = EnumSet.of(
                ACK_CQ_EVENTS,
                ACK_ASYNC_EVENT,
                ALLOCATE_BATCH,
                BEGIN_BATCH,
                FREE,
                EXIT,
                GET_MR_ACCESS,
                CHECK_ID,
                RDMA_DESTROY_EVENT_CHANNEL);
        List<String> functions = new ArrayList<>();
        for (Verb verb : values()) {
            if (!others.contains(verb)) {
                functions.add(verb.function);
            }
        }
        return functions;
    }
}
