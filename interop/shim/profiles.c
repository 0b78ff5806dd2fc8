// The profiles. K/ is drivers/infiniband/hw/DRIVER of Linux 6.12, and R/ is providers/DRIVER of rdma-core 64.
// "Firmware" marks a value that the driver only passes on, so that the one here is an assumption.
// What a profile leaves out is 0 or false.
#include "profile.h"

#include <string.h>

#define OP(name) (1u << IBV_WR_##name)
#define BASIC_OPS (OP(SEND) | OP(RDMA_WRITE) | OP(RDMA_READ))
#define IMMEDIATE_OPS (OP(SEND_WITH_IMM) | OP(RDMA_WRITE_WITH_IMM))
#define ATOMIC_OPS (OP(ATOMIC_CMP_AND_SWP) | OP(ATOMIC_FETCH_AND_ADD))
#define WINDOW_OPS (OP(BIND_MW) | OP(LOCAL_INV))
#define BOTH_WINDOW_TYPES (IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B)
#define ROCE_FLAGS (IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN)

// NVIDIA ConnectX, on RoCE.
static const struct profile mlx5 = {
    .name = "mlx5",
    .transport = IBV_TRANSPORT_IB,
    // K/main.c, mlx5_ib_query_device
    .vendor_id = 0x02c9, // firmware
    .capabilities = ROCE_FLAGS | BOTH_WINDOW_TYPES | IBV_DEVICE_MEM_MGT_EXTENSIONS,
    .max_sge = 30,
    .max_sge_rd = 30,
    .max_cqe = (1 << 22) - 1, // firmware
    .max_ird = 16,            // firmware
    .max_ord = 16,            // firmware
    .has_atomics = true,
    .has_multicast = true,
    .has_shared_receives = true,
    .reports_max_mw = true,
    // K/main.c, mlx5_ib_calc_max_qp_wr: as many of the smallest requests as the blocks hold
    .max_qp_wr = 8192,
    // K/main.c, mlx5_query_port_roce
    .max_message = 1u << 30, // firmware
    // R/verbs.c, mlx5_calc_sq_size and mlx5_calc_send_wqe
    .send_queue_blocks = 1 << 15, // firmware
    .max_inline = 828,            // what is left of a request of 1,024 bytes (firmware)
    // R/mlx5.c, mlx5_ctx_common_ops
    .allocates_windows = true,
    // R/qp.c, set_bind_wr
    .longest_bind = 1ull << 31,
    // R/qp.c, _mlx5_post_send
    .opcodes = BASIC_OPS | IMMEDIATE_OPS | ATOMIC_OPS | WINDOW_OPS | OP(SEND_WITH_INV),
};

// Broadcom NetXtreme-E.
static const struct profile bnxt_re = {
    .name = "bnxt_re",
    .transport = IBV_TRANSPORT_IB,
    // K/ib_verbs.c, bnxt_re_query_device
    .vendor_id = 0x14e4,
    .capabilities = ROCE_FLAGS | BOTH_WINDOW_TYPES | IBV_DEVICE_MEM_MGT_EXTENSIONS,
    .has_atomics = true,
    .has_multicast = false,
    .has_shared_receives = true,
    .reports_max_mw = true, // firmware
    // K/qplib_sp.c, bnxt_qplib_get_dev_attr: the lower of the values for fixed and for variable request sizes
    .max_qp_wr = 4351,
    .max_sge = 6,
    .max_sge_rd = 6,
    .max_cqe = 0xfffff,
    .max_ird = 126,
    .max_ord = 126,
    // K/ib_verbs.c, bnxt_re_query_port
    .max_message = 1u << 30,
    // R/verbs.c of rdma-core 44, bnxt_re_check_qp_limits
    .max_inline = 96,
    // R/main.c, bnxt_re_cntx_ops
    .allocates_windows = false,
    // R/verbs.c of rdma-core 44, bnxt_re_post_send and bnxt_re_post_recv. Version 64 takes a Send with Invalidate,
    // but gives the adapter an invalid opcode for it (R/main.h, bnxt_re_ibv_to_bnxt_wr_opcd).
    .opcodes = BASIC_OPS | IMMEDIATE_OPS | ATOMIC_OPS,
    .refuses_sends_before_rts = true,
    .refuses_posts_after_error = true,
};

// Intel E810, in iWARP mode.
static const struct profile irdma = {
    .name = "irdma",
    .transport = IBV_TRANSPORT_IWARP,
    // K/verbs.c, irdma_query_device
    .vendor_id = 0x8086,
    .capabilities = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_MGT_EXTENSIONS,
    .has_atomics = false,
    .has_shared_receives = false,
    .reports_max_mw = true,
    // K/ctrl.c, irdma_sc_dev_init, with the constants of K/defs.h and K/user.h
    .max_qp_wr = 4063,
    .max_cqe = 1048574,
    .max_message = 2147483647,
    // K/user.h, irdma_device_caps_const
    .max_sge = 13,
    .max_sge_rd = 13,
    .max_inline = 101,
    // K/icrdma_hw.c, icrdma_init_hw
    .max_ird = 127,
    .max_ord = 255,
    // R/umain.c, irdma_uctx_ops
    .allocates_windows = true,
    // R/uverbs.c, irdma_upost_send. It also takes immediate data and binds, which siw cannot carry out.
    .opcodes = BASIC_OPS | OP(SEND_WITH_INV),
    // R/uk.c, irdma_uk_rdma_read
    .empty_read_has_no_segment = false,
    // K/cm.c, irdma_send_cm_event, irdma_accept and irdma_negotiate_mpa_v2_ird_ord
    .read_depths = DEPTHS_OF_ADAPTER,
    // K/cm.c, irdma_cm_disconn_true: the close event has status 0
    .reports_reset = false,
    // K/verbs.c, irdma_modify_qp
    .refuses_idle_drain = false,
};

// Chelsio T6.
static const struct profile cxgb4 = {
    .name = "cxgb4",
    .transport = IBV_TRANSPORT_IWARP,
    // K/provider.c, c4iw_query_device
    .vendor_id = 0x1425,
    .capabilities = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_MGT_EXTENSIONS,
    .max_sge = 4,
    .max_sge_rd = 1,
    .max_ird = 32,
    .max_ord = 32,
    .has_atomics = false,
    .has_shared_receives = true, // firmware
    .reports_max_mw = false,
    // K/device.c, c4iw_alloc
    .max_qp_wr = 8189,
    .max_cqe = 65518,
    // K/provider.c, c4iw_query_port
    .max_message = UINT32_MAX,
    // K/qp.c, c4iw_create_qp
    .max_inline = 280,
    // R/dev.c, c4iw_ctx_common_ops
    .allocates_windows = false,
    // R/qp.c, c4iw_post_send and c4iw_post_receive. It may also take a Write with immediate data, which siw lacks.
    .opcodes = BASIC_OPS | OP(SEND_WITH_INV),
    .refuses_posts_after_error = true,
    .ignores_fence_on_write = true,
    .joins_write_and_send = true, // firmware
    // R/qp.c, build_rdma_read: only without a segment does it put in the key that the kernel uses for any empty Read
    .empty_read_has_no_segment = true,
    // K/cm.c, connect_reply_upcall and established_upcall
    .read_depths = DEPTHS_OF_THIS_SIDE,
    // K/cm.c, peer_abort_upcall
    .reports_reset = true,
    // K/qp.c, c4iw_modify_qp
    .refuses_idle_drain = true,
};

// Amazon's Elastic Fabric Adapter. It is here to be listed, and makes no queue pairs.
static const struct profile efa = {
    .name = "efa",
    // K/efa_main.c, efa_ib_device_add
    .transport = IBV_TRANSPORT_UNSPECIFIED,
    // K/efa_verbs.c, efa_query_device
    .vendor_id = 0x1d0f,
};

const struct profile *profile_named(const char *name) {
    static const struct profile *const all[] = {&mlx5, &bnxt_re, &irdma, &cxgb4, &efa};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        if (strcmp(all[i]->name, name) == 0) {
            return all[i];
        }
    }
    return NULL;
}
