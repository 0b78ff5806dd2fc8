// What the device can do. Java holds the program to these.
#include "library.h"
#include <stdlib.h>

struct ibv_device_attr device_limits = {
    .fw_ver = VERBENA_VERSION,
    .max_mr_size = 1ULL << 40,
    .page_size_cap = ~0xFFFULL,
    .vendor_id = 0xFFFFFF,
    .device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
                        IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_MEM_MGT_EXTENSIONS,
    .max_qp = 1 << 16,
    .max_qp_wr = 1 << 14,
    .max_sge = 32,
    .max_sge_rd = 32,
    .max_cq = 1 << 16,
    .max_cqe = (1 << 20) - 1,
    .max_mr = 1 << 19,
    .max_mw = 1 << 19,
    .max_pd = 1 << 16,
    .max_qp_rd_atom = 128,
    .max_qp_init_rd_atom = 128,
    .max_res_rd_atom = 128 << 16,
    .atomic_cap = IBV_ATOMIC_HCA,
    .max_mcast_grp = 256,
    .max_mcast_qp_attach = 1 << 16,
    .max_total_mcast_qp_attach = 256 << 16,
    .max_ah = 1 << 19,
    .max_srq = 1 << 16,
    .max_srq_wr = 1 << 15,
    .max_srq_sge = 32,
    .max_pkeys = 1,
    .local_ca_ack_delay = 12,
    .phys_port_cnt = 1,
};

uint32_t max_message_bytes = 1U << 31;

// Returns a limit as --limits has lowered it. The setting has a comma before each name.
static long lowered(const char *name, long usual) {
    const char *found = settings.limits ? strstr(settings.limits, name) : NULL;
    long given = found ? atol(found + strlen(name)) : usual;
    return given < usual ? given : usual;
}

#define LOWER(member)                                                                                                  \
    device_limits.member = (__typeof__(device_limits.member))lowered("," #member "=", (long)device_limits.member)

__attribute__((constructor(102))) static void lower_limits(void) {
    LOWER(max_qp), LOWER(max_qp_wr), LOWER(max_sge), LOWER(max_sge_rd), LOWER(max_cq), LOWER(max_cqe), LOWER(max_mr);
    LOWER(max_mw), LOWER(max_pd), LOWER(max_ah), LOWER(max_qp_rd_atom), LOWER(max_qp_init_rd_atom), LOWER(atomic_cap);
    LOWER(max_srq), LOWER(max_srq_wr), LOWER(max_srq_sge), LOWER(max_mcast_grp);
    max_message_bytes = (uint32_t)lowered(",max_msg_sz=", max_message_bytes);
    if (settings.is_iwarp) {
        device_limits.device_cap_flags &= ~(unsigned)IBV_DEVICE_RC_RNR_NAK_GEN;
        device_limits.max_mcast_grp = device_limits.max_ah = 0;
    }
    if (device_limits.max_mcast_grp == 0)
        device_limits.max_mcast_qp_attach = device_limits.max_total_mcast_qp_attach = 0;
    if (device_limits.max_mw == 0)
        device_limits.device_cap_flags &= ~(unsigned)(IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
}
