// The calls that only translate a code. They start no JVM.
#include "library.h"

#define NAME_IN(names, code) ((size_t)(code) < COUNT(names) && names[code] ? names[code] : "unknown")

EXPORT const char *ibv_node_type_str(enum ibv_node_type type) {
    static const char *const names[] = {[IBV_NODE_CA] = "InfiniBand channel adapter",
                                        [IBV_NODE_SWITCH] = "InfiniBand switch",
                                        [IBV_NODE_ROUTER] = "InfiniBand router",
                                        [IBV_NODE_RNIC] = "iWARP NIC",
                                        [IBV_NODE_USNIC] = "usNIC",
                                        [IBV_NODE_USNIC_UDP] = "usNIC UDP",
                                        [IBV_NODE_UNSPECIFIED] = "unspecified"};
    return NAME_IN(names, type);
}

EXPORT const char *ibv_port_state_str(enum ibv_port_state state) {
    static const char *const names[] = {
        [IBV_PORT_NOP] = "no state change", [IBV_PORT_DOWN] = "down",     [IBV_PORT_INIT] = "init",
        [IBV_PORT_ARMED] = "armed",         [IBV_PORT_ACTIVE] = "active", [IBV_PORT_ACTIVE_DEFER] = "active defer"};
    return NAME_IN(names, state);
}

// The device raises no others.
EXPORT const char *ibv_event_type_str(enum ibv_event_type type) {
    static const char *const names[] = {[IBV_EVENT_CQ_ERR] = "CQ error",
                                        [IBV_EVENT_QP_FATAL] = "local work queue catastrophic error",
                                        [IBV_EVENT_QP_REQ_ERR] = "invalid request local work queue error",
                                        [IBV_EVENT_QP_ACCESS_ERR] = "local access violation work queue error",
                                        [IBV_EVENT_COMM_EST] = "communication established",
                                        [IBV_EVENT_DEVICE_FATAL] = "local catastrophic error",
                                        [IBV_EVENT_PORT_ACTIVE] = "port active",
                                        [IBV_EVENT_PORT_ERR] = "port error",
                                        [IBV_EVENT_SRQ_LIMIT_REACHED] = "SRQ limit reached",
                                        [IBV_EVENT_QP_LAST_WQE_REACHED] = "last WQE reached"};
    return NAME_IN(names, type);
}

// The names of the InfiniBand specification.
EXPORT const char *ibv_wc_status_str(enum ibv_wc_status status) {
    static const char *const names[] = {[IBV_WC_SUCCESS] = "success",
                                        [IBV_WC_LOC_LEN_ERR] = "local length error",
                                        [IBV_WC_LOC_QP_OP_ERR] = "local QP operation error",
                                        [IBV_WC_LOC_PROT_ERR] = "local protection error",
                                        [IBV_WC_WR_FLUSH_ERR] = "Work Request Flushed Error",
                                        [IBV_WC_MW_BIND_ERR] = "memory management operation error",
                                        [IBV_WC_BAD_RESP_ERR] = "bad response error",
                                        [IBV_WC_LOC_ACCESS_ERR] = "local access error",
                                        [IBV_WC_REM_INV_REQ_ERR] = "remote invalid request error",
                                        [IBV_WC_REM_ACCESS_ERR] = "remote access error",
                                        [IBV_WC_REM_OP_ERR] = "remote operation error",
                                        [IBV_WC_RETRY_EXC_ERR] = "transport retry counter exceeded",
                                        [IBV_WC_RNR_RETRY_EXC_ERR] = "RNR retry counter exceeded",
                                        [IBV_WC_REM_ABORT_ERR] = "aborted error",
                                        [IBV_WC_FATAL_ERR] = "fatal error",
                                        [IBV_WC_RESP_TIMEOUT_ERR] = "response timeout error",
                                        [IBV_WC_GENERAL_ERR] = "general error"};
    return NAME_IN(names, status);
}

EXPORT const char *ibv_wr_opcode_str(enum ibv_wr_opcode opcode) {
    static const char *const names[] = {[IBV_WR_RDMA_WRITE] = "rdma-write",
                                        [IBV_WR_RDMA_WRITE_WITH_IMM] = "rdma-write-with-imm",
                                        [IBV_WR_SEND] = "send",
                                        [IBV_WR_SEND_WITH_IMM] = "send-with-imm",
                                        [IBV_WR_RDMA_READ] = "rdma-read",
                                        [IBV_WR_ATOMIC_CMP_AND_SWP] = "atomic-cmp-and-swp",
                                        [IBV_WR_ATOMIC_FETCH_AND_ADD] = "atomic-fetch-and-add",
                                        [IBV_WR_LOCAL_INV] = "local-inv",
                                        [IBV_WR_BIND_MW] = "bind-mw",
                                        [IBV_WR_SEND_WITH_INV] = "send-with-inv"};
    return NAME_IN(names, opcode);
}

// A rate's code, its multiple of 2.5 Gb/s if it has one, and its signalling rate in Mb/s.
static const struct rate {
    int code, multiple, mbps;
} rates[] = {{2, 1, 2500},      {5, 2, 5000},      {3, 4, 10000},     {6, 8, 20000},    {4, 12, 30000},
             {7, 16, 40000},    {8, 24, 60000},    {9, 32, 80000},    {10, 48, 120000}, {11, -1, 14062},
             {12, -1, 56250},   {13, -1, 112500},  {14, -1, 168750},  {15, -1, 25781},  {16, -1, 103125},
             {17, -1, 206250},  {18, -1, 309375},  {19, 11, 28125},   {20, 20, 53125},  {21, 160, 425000},
             {22, 240, 637500}, {23, 320, 850000}, {24, 480, 1275000}};

// Returns the first rate that has any of the three.
static struct rate find_rate(int code, int multiple, int mbps) {
    for (size_t i = 0; i < COUNT(rates); i++)
        if (rates[i].code == code || (multiple > 0 && rates[i].multiple == multiple) || rates[i].mbps == mbps)
            return rates[i];
    return (struct rate){IBV_RATE_MAX, -1, -1};
}

EXPORT int ibv_rate_to_mult(enum ibv_rate rate) {
    return find_rate((int)rate, 0, 0).multiple;
}

EXPORT int ibv_rate_to_mbps(enum ibv_rate rate) {
    return find_rate((int)rate, 0, 0).mbps;
}

EXPORT enum ibv_rate mult_to_ibv_rate(int multiple) {
    return (enum ibv_rate)find_rate(0, multiple, 0).code;
}

EXPORT enum ibv_rate mbps_to_ibv_rate(int mbps) {
    return (enum ibv_rate)find_rate(0, 0, mbps).code;
}

// A variable of the vendors' libraries.
EXPORT _Bool verbs_allow_disassociate_destroy;
