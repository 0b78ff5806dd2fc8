package dev.verbena.rdmacore.ffi;

import dev.verbena.rdmacore.ffi.StructMember.Part;
import dev.verbena.rdmacore.ffi.StructMember.U16;
import dev.verbena.rdmacore.ffi.StructMember.U32;
import dev.verbena.rdmacore.ffi.StructMember.U64;
import dev.verbena.rdmacore.ffi.StructMember.U8;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.stream.Stream;

/**
 * The structures of libibverbs on 64-bit Linux, as far as they are used. {@code SendWr} is {@code ibv_send_wr}, and so on. The members
 * of an inner structure or union are listed with the outer one's. The tests' {@code AbiAssertions} has each full name, and has the compiler check them.
 */
public final class VerbsStructs {
    private VerbsStructs() {}

    public static final class Context {
        public static final U64 DEVICE = new U64(0);
        public static final U32 ASYNC_FD = new U32(268);
        static final U64 ALLOC_MW = new U64(64);
        public static final U64 BIND_MW = new U64(72);
        static final U64 DEALLOC_MW = new U64(80);
        public static final U64 POLL_CQ = new U64(96);
        public static final U64 REQ_NOTIFY_CQ = new U64(104);
        public static final U64 POST_SRQ_RECV = new U64(168);
        public static final U64 POST_SEND = new U64(208);
        public static final U64 POST_RECV = new U64(216);
    }

    public static final class IbvDevice {
        public static final U32 TRANSPORT_TYPE = new U32(20);
        public static final Part NAME = new Part(24, 64);
        public static final Part DEV_NAME = new Part(88, 64);
    }

    public static final class DeviceAttr {
        public static final long BYTES = 232;
        public static final U64 MAX_MR_SIZE = new U64(80);
        public static final U32 VENDOR_ID = new U32(96);
        public static final U32 MAX_QP = new U32(108);
        public static final U32 MAX_QP_WR = new U32(112);
        public static final U32 DEVICE_CAP_FLAGS = new U32(116);
        public static final U32 MAX_SGE = new U32(120);
        public static final U32 MAX_SGE_RD = new U32(124);
        public static final U32 MAX_CQ = new U32(128);
        public static final U32 MAX_CQE = new U32(132);
        public static final U32 MAX_MR = new U32(136);
        public static final U32 MAX_PD = new U32(140);
        public static final U32 MAX_QP_RD_ATOM = new U32(144);
        public static final U32 MAX_QP_INIT_RD_ATOM = new U32(156);
        public static final U32 ATOMIC_CAP = new U32(164);
        public static final U32 MAX_MW = new U32(176);
        public static final U32 MAX_MCAST_GRP = new U32(188);
        public static final U32 MAX_AH = new U32(200);
        public static final U32 MAX_SRQ = new U32(212);
        public static final U32 MAX_SRQ_WR = new U32(216);
        public static final U32 MAX_SRQ_SGE = new U32(220);
        public static final U8 PHYS_PORT_CNT = new U8(227);
    }

    public static final class PortAttr {
        public static final long BYTES = 52;
        public static final U32 STATE = new U32(0);
        public static final U32 ACTIVE_MTU = new U32(8);
        public static final U32 GID_TBL_LEN = new U32(12);
        public static final U32 MAX_MSG_SZ = new U32(20);
        public static final U16 LID = new U16(34);
        public static final U8 LINK_LAYER = new U8(46);
    }

    static final class GidEntry {
        static final long BYTES = 32;
        static final Part GID = new Part(0, 16);
        static final U32 GID_TYPE = new U32(24);
    }

    public static final class CompChannel {
        public static final U32 FD = new U32(8);
        public static final U32 REFCNT = new U32(12);
    }

    public static final class AsyncEvent {
        public static final long BYTES = 16;
        public static final U64 ELEMENT = new U64(0);
        public static final U32 PORT = new U32(0);
        public static final U32 EVENT_TYPE = new U32(8);
    }

    public static final class Pd {
        public static final U64 CONTEXT = new U64(0);
    }

    public static final class Mr {
        public static final U64 PD = new U64(8);
        public static final U64 ADDR = new U64(16);
        public static final U64 LENGTH = new U64(24);
        public static final U32 LKEY = new U32(36);
        public static final U32 RKEY = new U32(40);
    }

    public static final class Mw {
        public static final U64 PD = new U64(8);
        public static final U32 RKEY = new U32(16);
        public static final U32 TYPE = new U32(24);

        /** Calls {@code ibv_alloc_mw}, which C has as an inline function. */
        public static NativeHandle allocate(long context, long domain, int type) throws CallFailed {
            Downcalls.Result made = Downcalls.call("ibv_alloc_mw", Context.ALLOC_MW.function(context), domain, type);
            MemorySegment free = Context.DEALLOC_MW.function(context);
            return new NativeHandle(made.pointer(), window -> Downcalls.fast(free, window, 0, 0));
        }
    }

    public static final class MwBind {
        public static final long BYTES = 48;
        public static final U32 SEND_FLAGS = new U32(8);
        public static final Part BIND_INFO = new Part(16, 32);
    }

    public static final class MwBindInfo {
        public static final U64 MR = new U64(0);
        public static final U64 ADDR = new U64(8);
        public static final U64 LENGTH = new U64(16);
        public static final U32 MW_ACCESS_FLAGS = new U32(24);
    }

    public static final class Cq {
        public static final U64 CHANNEL = new U64(8);
        public static final U64 CQ_CONTEXT = new U64(16);
        public static final U32 CQE = new U32(28);
    }

    public static final class Qp {
        public static final U64 QP_CONTEXT = new U64(8);
        public static final U64 PD = new U64(16);
        public static final U64 SEND_CQ = new U64(24);
        public static final U64 RECV_CQ = new U64(32);
        public static final U64 SRQ = new U64(40);
        public static final U32 QP_NUM = new U32(52);
        public static final U32 STATE = new U32(56);
        public static final U32 QP_TYPE = new U32(60);
    }

    public static final class QpInitAttr {
        public static final long BYTES = 64;
        public static final U64 QP_CONTEXT = new U64(0);
        public static final U64 SEND_CQ = new U64(8);
        public static final U64 RECV_CQ = new U64(16);
        public static final U64 SRQ = new U64(24);
        public static final Part CAP = new Part(32, 20);
        public static final U32 MAX_SEND_WR = new U32(32);
        public static final U32 MAX_RECV_WR = new U32(36);
        public static final U32 MAX_SEND_SGE = new U32(40);
        public static final U32 MAX_RECV_SGE = new U32(44);
        public static final U32 MAX_INLINE_DATA = new U32(48);
        public static final U32 QP_TYPE = new U32(52);
        public static final U32 SQ_SIG_ALL = new U32(56);

        /** Returns the {@code ibv_qp_init_attr} of a queue pair with room for one request each way. */
        public static long minimal(Arena arena, int type, long completions) {
            long wanted = Downcalls.allocate(arena, BYTES);
            SEND_CQ.set(wanted, completions);
            RECV_CQ.set(wanted, completions);
            QP_TYPE.set(wanted, type);
            Stream.of(MAX_SEND_WR, MAX_RECV_WR, MAX_SEND_SGE, MAX_RECV_SGE)
                    .forEach(capacity -> capacity.set(wanted, 1));
            return wanted;
        }
    }

    public static final class QpAttr {
        public static final long BYTES = 144;
        public static final U32 QP_STATE = new U32(0);
        public static final U32 CUR_QP_STATE = new U32(4);
        public static final U32 PATH_MTU = new U32(8);
        public static final U32 PATH_MIG_STATE = new U32(12);
        public static final U32 QKEY = new U32(16);
        public static final U32 RQ_PSN = new U32(20);
        public static final U32 SQ_PSN = new U32(24);
        public static final U32 DEST_QP_NUM = new U32(28);
        public static final U32 QP_ACCESS_FLAGS = new U32(32);
        public static final Part CAP = new Part(36, 20);
        public static final Part AH_ATTR = new Part(56, 32);
        public static final U16 PKEY_INDEX = new U16(120);
        public static final U8 MAX_RD_ATOMIC = new U8(126);
        public static final U8 MAX_DEST_RD_ATOMIC = new U8(127);
        public static final U8 MIN_RNR_TIMER = new U8(128);
        public static final U8 PORT_NUM = new U8(129);
        public static final U8 TIMEOUT = new U8(130);
        public static final U8 RETRY_CNT = new U8(131);
        public static final U8 RNR_RETRY = new U8(132);
    }

    public static final class Ah {
        public static final U64 PD = new U64(8);
    }

    public static final class AhAttr {
        public static final long BYTES = 32;
        public static final Part DGID = new Part(0, 16);
        public static final U8 SGID_INDEX = new U8(20);
        public static final U8 HOP_LIMIT = new U8(21);
        public static final U16 DLID = new U16(24);
        public static final U8 SL = new U8(26);
        public static final U8 IS_GLOBAL = new U8(29);
        public static final U8 PORT_NUM = new U8(30);
    }

    public static final class Srq {
        public static final U64 SRQ_CONTEXT = new U64(8);
        public static final U64 PD = new U64(16);
    }

    public static final class SrqInitAttr {
        public static final long BYTES = 24;
        public static final U64 SRQ_CONTEXT = new U64(0);
        public static final U32 MAX_WR = new U32(8);
        public static final U32 MAX_SGE = new U32(12);
    }

    public static final class SrqAttr {
        public static final long BYTES = 12;
        public static final U32 MAX_WR = new U32(0);
        public static final U32 MAX_SGE = new U32(4);
        public static final U32 SRQ_LIMIT = new U32(8);
    }

    public static final class Sge {
        public static final long BYTES = 16;
        public static final U64 ADDR = new U64(0);
        public static final U32 LENGTH = new U32(8);
        public static final U32 LKEY = new U32(12);
    }

    public static final class SendWr {
        public static final long BYTES = 128;
        public static final U64 WR_ID = new U64(0);
        public static final U64 NEXT = new U64(8);
        public static final U64 SG_LIST = new U64(16);
        public static final U32 NUM_SGE = new U32(24);
        public static final U32 OPCODE = new U32(28);
        public static final U32 SEND_FLAGS = new U32(32);
        public static final U32 IMM_DATA = new U32(36);
        public static final U32 INVALIDATE_RKEY = new U32(36);
        public static final U64 REMOTE_ADDR = new U64(40);
        public static final U32 RKEY = new U32(48);
        public static final U64 ATOMIC_ADDR = new U64(40);
        public static final U64 COMPARE_ADD = new U64(48);
        public static final U64 SWAP = new U64(56);
        public static final U32 ATOMIC_RKEY = new U32(64);
        public static final U64 AH = new U64(40);
        public static final U32 REMOTE_QPN = new U32(48);
        public static final U32 REMOTE_QKEY = new U32(52);
        public static final U64 MW = new U64(80);
        public static final U32 MW_RKEY = new U32(88);
        public static final Part BIND_INFO = new Part(96, 32);
    }

    public static final class RecvWr {
        public static final long BYTES = 32;
        public static final U64 WR_ID = new U64(0);
        public static final U64 NEXT = new U64(8);
        public static final U64 SG_LIST = new U64(16);
        public static final U32 NUM_SGE = new U32(24);
    }

    public static final class Wc {
        public static final long BYTES = 48;
        public static final U64 WR_ID = new U64(0);
        public static final U32 STATUS = new U32(8);
        public static final U32 OPCODE = new U32(12);
        public static final U32 BYTE_LEN = new U32(20);
        public static final U32 IMM_DATA = new U32(24);
        public static final U32 INVALIDATED_RKEY = new U32(24);
        public static final U32 QP_NUM = new U32(28);
        public static final U32 SRC_QP = new U32(32);
        public static final U32 WC_FLAGS = new U32(36);
    }
}
