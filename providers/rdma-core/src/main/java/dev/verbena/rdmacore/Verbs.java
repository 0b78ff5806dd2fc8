package dev.verbena.rdmacore;

import dev.verbena.rdmacore.Member.Part;
import dev.verbena.rdmacore.Member.U16;
import dev.verbena.rdmacore.Member.U32;
import dev.verbena.rdmacore.Member.U64;
import dev.verbena.rdmacore.Member.U8;

/** The structures of libibverbs on 64-bit Linux, as far as they are used. {@link AbiAssertions} has the compiler check them. */
final class Verbs {
    private Verbs() {}

    @C("ibv_context")
    static final class Context {
        static final U64 DEVICE = new U64(0);
        static final U32 ASYNC_FD = new U32(268);

        @C("ops.alloc_mw")
        static final U64 ALLOC_MW = new U64(64);

        @C("ops.bind_mw")
        static final U64 BIND_MW = new U64(72);

        @C("ops.dealloc_mw")
        static final U64 DEALLOC_MW = new U64(80);

        @C("ops.poll_cq")
        static final U64 POLL_CQ = new U64(96);

        @C("ops.req_notify_cq")
        static final U64 REQ_NOTIFY_CQ = new U64(104);

        @C("ops.post_srq_recv")
        static final U64 POST_SRQ_RECV = new U64(168);

        @C("ops.post_send")
        static final U64 POST_SEND = new U64(208);

        @C("ops.post_recv")
        static final U64 POST_RECV = new U64(216);
    }

    @C("ibv_device")
    static final class IbvDevice {
        static final U32 TRANSPORT_TYPE = new U32(20);
        static final Part NAME = new Part(24, 64);
        static final Part DEV_NAME = new Part(88, 64);
    }

    @C("ibv_device_attr")
    static final class DeviceAttr {
        static final long BYTES = 232;
        static final U64 MAX_MR_SIZE = new U64(80);
        static final U32 VENDOR_ID = new U32(96);
        static final U32 MAX_QP = new U32(108);
        static final U32 MAX_QP_WR = new U32(112);
        static final U32 DEVICE_CAP_FLAGS = new U32(116);
        static final U32 MAX_SGE = new U32(120);
        static final U32 MAX_SGE_RD = new U32(124);
        static final U32 MAX_CQE = new U32(132);
        static final U32 MAX_MR = new U32(136);
        static final U32 MAX_QP_RD_ATOM = new U32(144);
        static final U32 MAX_QP_INIT_RD_ATOM = new U32(156);
        static final U32 ATOMIC_CAP = new U32(164);
        static final U32 MAX_MW = new U32(176);
        static final U32 MAX_MCAST_GRP = new U32(188);
        static final U32 MAX_SRQ = new U32(212);
        static final U8 PHYS_PORT_CNT = new U8(227);
    }

    @C("ibv_port_attr")
    static final class PortAttr {
        static final long BYTES = 52;
        static final U32 STATE = new U32(0);
        static final U32 ACTIVE_MTU = new U32(8);
        static final U32 GID_TBL_LEN = new U32(12);
        static final U32 MAX_MSG_SZ = new U32(20);
        static final U16 LID = new U16(34);
        static final U8 LINK_LAYER = new U8(46);
    }

    @C("ibv_gid_entry")
    static final class GidEntry {
        static final long BYTES = 32;
        static final Part GID = new Part(0, 16);
        static final U32 GID_TYPE = new U32(24);
    }

    @C("ibv_comp_channel")
    static final class CompChannel {
        static final U32 FD = new U32(8);
    }

    @C("ibv_async_event")
    static final class AsyncEvent {
        static final long BYTES = 16;

        @C("element.qp")
        static final U64 ELEMENT = new U64(0);

        @C("element.port_num")
        static final U32 PORT = new U32(0);

        static final U32 EVENT_TYPE = new U32(8);
    }

    @C("ibv_mr")
    static final class Mr {
        static final U32 LKEY = new U32(36);
        static final U32 RKEY = new U32(40);
    }

    @C("ibv_mw")
    static final class Mw {
        static final U32 RKEY = new U32(16);
    }

    @C("ibv_mw_bind")
    static final class MwBind {
        static final long BYTES = 48;
        static final U32 SEND_FLAGS = new U32(8);
        static final Part BIND_INFO = new Part(16, 32);
    }

    @C("ibv_mw_bind_info")
    static final class MwBindInfo {
        static final U64 MR = new U64(0);
        static final U64 ADDR = new U64(8);
        static final U64 LENGTH = new U64(16);
        static final U32 MW_ACCESS_FLAGS = new U32(24);
    }

    @C("ibv_qp")
    static final class Qp {
        static final U32 QP_NUM = new U32(52);
    }

    @C("ibv_qp_init_attr")
    static final class QpInitAttr {
        static final long BYTES = 64;
        static final U64 SEND_CQ = new U64(8);
        static final U64 RECV_CQ = new U64(16);
        static final U64 SRQ = new U64(24);

        @C("cap.max_send_wr")
        static final U32 MAX_SEND_WR = new U32(32);

        @C("cap.max_recv_wr")
        static final U32 MAX_RECV_WR = new U32(36);

        @C("cap.max_send_sge")
        static final U32 MAX_SEND_SGE = new U32(40);

        @C("cap.max_recv_sge")
        static final U32 MAX_RECV_SGE = new U32(44);

        @C("cap.max_inline_data")
        static final U32 MAX_INLINE_DATA = new U32(48);

        static final U32 QP_TYPE = new U32(52);
    }

    @C("ibv_qp_attr")
    static final class QpAttr {
        static final long BYTES = 144;
        static final U32 QP_STATE = new U32(0);
        static final U32 PATH_MTU = new U32(8);
        static final U32 QKEY = new U32(16);
        static final U32 RQ_PSN = new U32(20);
        static final U32 SQ_PSN = new U32(24);
        static final U32 DEST_QP_NUM = new U32(28);
        static final U32 QP_ACCESS_FLAGS = new U32(32);
        static final Part AH_ATTR = new Part(56, 32);
        static final U8 MAX_RD_ATOMIC = new U8(126);
        static final U8 MAX_DEST_RD_ATOMIC = new U8(127);
        static final U8 MIN_RNR_TIMER = new U8(128);
        static final U8 PORT_NUM = new U8(129);
        static final U8 TIMEOUT = new U8(130);
        static final U8 RETRY_CNT = new U8(131);
        static final U8 RNR_RETRY = new U8(132);
    }

    @C("ibv_ah_attr")
    static final class AhAttr {
        static final long BYTES = 32;

        @C("grh.dgid")
        static final Part DGID = new Part(0, 16);

        @C("grh.sgid_index")
        static final U8 SGID_INDEX = new U8(20);

        @C("grh.hop_limit")
        static final U8 HOP_LIMIT = new U8(21);

        static final U16 DLID = new U16(24);
        static final U8 SL = new U8(26);
        static final U8 IS_GLOBAL = new U8(29);
        static final U8 PORT_NUM = new U8(30);
    }

    @C("ibv_srq_init_attr")
    static final class SrqInitAttr {
        static final long BYTES = 24;

        @C("attr.max_wr")
        static final U32 MAX_WR = new U32(8);

        @C("attr.max_sge")
        static final U32 MAX_SGE = new U32(12);
    }

    @C("ibv_srq_attr")
    static final class SrqAttr {
        static final long BYTES = 12;
        static final U32 SRQ_LIMIT = new U32(8);
    }

    @C("ibv_sge")
    static final class Sge {
        static final long BYTES = 16;
        static final U64 ADDR = new U64(0);
        static final U32 LENGTH = new U32(8);
        static final U32 LKEY = new U32(12);
    }

    @C("ibv_send_wr")
    static final class SendWr {
        static final long BYTES = 128;
        static final U64 WR_ID = new U64(0);
        static final U64 NEXT = new U64(8);
        static final U64 SG_LIST = new U64(16);
        static final U32 NUM_SGE = new U32(24);
        static final U32 OPCODE = new U32(28);
        static final U32 SEND_FLAGS = new U32(32);
        static final U32 IMM_DATA = new U32(36);
        static final U32 INVALIDATE_RKEY = new U32(36);

        @C("wr.rdma.remote_addr")
        static final U64 REMOTE_ADDR = new U64(40);

        @C("wr.rdma.rkey")
        static final U32 RKEY = new U32(48);

        @C("wr.atomic.remote_addr")
        static final U64 ATOMIC_ADDR = new U64(40);

        @C("wr.atomic.compare_add")
        static final U64 COMPARE_ADD = new U64(48);

        @C("wr.atomic.swap")
        static final U64 SWAP = new U64(56);

        @C("wr.atomic.rkey")
        static final U32 ATOMIC_RKEY = new U32(64);

        @C("wr.ud.ah")
        static final U64 AH = new U64(40);

        @C("wr.ud.remote_qpn")
        static final U32 REMOTE_QPN = new U32(48);

        @C("wr.ud.remote_qkey")
        static final U32 REMOTE_QKEY = new U32(52);

        @C("bind_mw.mw")
        static final U64 MW = new U64(80);

        @C("bind_mw.rkey")
        static final U32 MW_RKEY = new U32(88);

        @C("bind_mw.bind_info")
        static final Part BIND_INFO = new Part(96, 32);
    }

    @C("ibv_recv_wr")
    static final class RecvWr {
        static final long BYTES = 32;
        static final U64 WR_ID = new U64(0);
        static final U64 NEXT = new U64(8);
        static final U64 SG_LIST = new U64(16);
        static final U32 NUM_SGE = new U32(24);
    }

    @C("ibv_wc")
    static final class Wc {
        static final long BYTES = 48;
        static final U64 WR_ID = new U64(0);
        static final U32 STATUS = new U32(8);
        static final U32 OPCODE = new U32(12);
        static final U32 BYTE_LEN = new U32(20);
        static final U32 IMM_DATA = new U32(24);
        static final U32 INVALIDATED_RKEY = new U32(24);
        static final U32 QP_NUM = new U32(28);
        static final U32 SRC_QP = new U32(32);
        static final U32 WC_FLAGS = new U32(36);
    }
}
