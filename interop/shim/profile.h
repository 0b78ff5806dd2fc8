// What a hardware driver reports, refuses and does differently. profiles.c has the values and their sources.
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

// The Read depths in an iWARP driver's connection events.
enum read_depths {
    DEPTHS_UNCHANGED,
    // A request shows the adapter's own IRD and no ORD, and accepting ignores the depths that it is given.
    DEPTHS_OF_ADAPTER,
    // An established connection shows them from this side's view, where other drivers swap them.
    DEPTHS_OF_THIS_SIDE,
};

struct profile {
    const char *name;
    enum ibv_transport_type transport;
    uint32_t vendor_id;
    unsigned capabilities;

    // Each is lowered to what the device beneath can do.
    int max_qp_wr;
    int max_sge;
    int max_sge_rd;
    int max_cqe;
    int max_ird;
    int max_ord;
    uint32_t max_inline;
    uint32_t max_message;

    bool has_atomics;
    bool has_multicast;
    bool has_shared_receives;
    bool reports_max_mw;
    bool allocates_windows;
    // In bytes, or 0 for no limit.
    uint64_t longest_bind;
    // In basic blocks of 64 bytes, or 0 if the send queue is limited in requests alone.
    unsigned send_queue_blocks;

    // A bit for each ibv_wr_opcode that ibv_post_send takes.
    unsigned opcodes;
    bool refuses_sends_before_rts;
    bool refuses_posts_after_error;
    bool ignores_fence_on_write;
    // A list of just a Write and a Send of 16 bytes becomes one request, without the Send's fence and solicited flag.
    bool joins_write_and_send;
    // An empty Read must have no segment if true. If false, the first segment is read even if num_sge is 0.
    bool empty_read_has_no_segment;

    enum read_depths read_depths;
    // Whether a reset by the peer gives RDMA_CM_EVENT_DISCONNECTED a status.
    bool reports_reset;
    // Whether a move to SQD fails without a connection. If not, it does nothing.
    bool refuses_idle_drain;
};

// Returns NULL if there is none of that name.
const struct profile *profile_named(const char *name);
