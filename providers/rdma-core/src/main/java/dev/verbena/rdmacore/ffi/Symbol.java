package dev.verbena.rdmacore.ffi;

import java.util.Locale;

/** The functions that are bound, each at the version whose interface this binding follows. */
public enum Symbol {
    IBV_GET_DEVICE_LIST("1.1"),
    IBV_FREE_DEVICE_LIST("1.1"),
    IBV_OPEN_DEVICE("1.1"),
    IBV_CLOSE_DEVICE("1.1"),
    IBV_QUERY_DEVICE("1.1"),
    IBV_QUERY_PORT("1.1"),
    _IBV_QUERY_GID_EX("1.11"),
    IBV_PORT_STATE_STR("1.1"),
    IBV_WC_STATUS_STR("1.1"),
    IBV_EVENT_TYPE_STR("1.1"),
    IBV_GET_ASYNC_EVENT("1.1"),
    IBV_ACK_ASYNC_EVENT("1.1"),
    IBV_ALLOC_PD("1.1"),
    IBV_DEALLOC_PD("1.1"),
    IBV_REG_MR("1.1"),
    IBV_REG_MR_IOVA("1.7"),
    IBV_DEREG_MR("1.1"),
    IBV_CREATE_COMP_CHANNEL("1.0"),
    IBV_DESTROY_COMP_CHANNEL("1.0"),
    IBV_CREATE_CQ("1.1"),
    IBV_DESTROY_CQ("1.1"),
    IBV_GET_CQ_EVENT("1.1"),
    IBV_ACK_CQ_EVENTS("1.1"),
    IBV_CREATE_QP("1.1"),
    IBV_MODIFY_QP("1.1"),
    IBV_QUERY_QP("1.1"),
    IBV_DESTROY_QP("1.1"),
    IBV_CREATE_SRQ("1.1"),
    IBV_MODIFY_SRQ("1.1"),
    IBV_DESTROY_SRQ("1.1"),
    IBV_CREATE_AH("1.1"),
    IBV_DESTROY_AH("1.1"),
    IBV_ATTACH_MCAST("1.1"),
    IBV_DETACH_MCAST("1.1"),
    RDMA_CREATE_EVENT_CHANNEL("1.0"),
    RDMA_DESTROY_EVENT_CHANNEL("1.0"),
    RDMA_GET_CM_EVENT("1.0"),
    RDMA_ACK_CM_EVENT("1.0"),
    RDMA_CREATE_ID("1.0"),
    RDMA_DESTROY_ID("1.0"),
    RDMA_BIND_ADDR("1.0"),
    RDMA_RESOLVE_ADDR("1.0"),
    RDMA_RESOLVE_ROUTE("1.0"),
    RDMA_LISTEN("1.0"),
    RDMA_CONNECT("1.0"),
    RDMA_ACCEPT("1.0"),
    RDMA_REJECT("1.0"),
    RDMA_NOTIFY("1.0"),
    RDMA_DISCONNECT("1.0"),
    RDMA_JOIN_MULTICAST("1.0"),
    RDMA_INIT_QP_ATTR("1.2"),
    RDMA_ESTABLISH("1.2");

    final String function = name().toLowerCase(Locale.ROOT);
    final boolean ofVerbs = !name().startsWith("RDMA");
    final String version;

    Symbol(String number) {
        version = (ofVerbs ? "IBVERBS_" : "RDMACM_") + number;
    }
}
