package dev.verbena.rdmacore;

import dev.verbena.rdmacore.Member.Part;
import dev.verbena.rdmacore.Member.U16;
import dev.verbena.rdmacore.Member.U32;
import dev.verbena.rdmacore.Member.U64;
import dev.verbena.rdmacore.Member.U8;

/** The structures of librdmacm and the C library, as {@link Verbs} has those of libibverbs. */
final class Cm {
    private Cm() {}

    @C("rdma_event_channel")
    static final class EventChannel {
        static final U32 FD = new U32(0);
    }

    @C("rdma_cm_id")
    static final class CmId {
        static final U64 VERBS = new U64(0);

        @C("route.addr.src_storage")
        static final Part SOURCE = new Part(32, 128);

        @C("route.addr.dst_storage")
        static final Part DESTINATION = new Part(160, 128);

        static final U64 EVENT = new U64(352);

        @C("route.path_rec")
        static final U64 PATH_REC = new U64(328);

        static final U8 PORT_NUM = new U8(348);
    }

    @C("rdma_cm_event")
    static final class RdmaCmEvent {
        static final U64 ID = new U64(0);
        static final U64 LISTEN_ID = new U64(8);
        static final U32 EVENT = new U32(16);
        static final U32 STATUS = new U32(20);

        @C("param.conn")
        static final Part CONN = new Part(24, 24);

        @C("param.ud")
        static final Part UD = new Part(24, 56);
    }

    @C("rdma_conn_param")
    static final class ConnParam {
        static final long BYTES = 24;
        static final U64 PRIVATE_DATA = new U64(0);
        static final U8 PRIVATE_DATA_LEN = new U8(8);
        static final U8 RESPONDER_RESOURCES = new U8(9);
        static final U8 INITIATOR_DEPTH = new U8(10);
        static final U8 RETRY_COUNT = new U8(12);
        static final U8 RNR_RETRY_COUNT = new U8(13);
        static final U8 SRQ = new U8(14);
        static final U32 QP_NUM = new U32(16);
    }

    @C("rdma_ud_param")
    static final class UdParam {
        static final U64 PRIVATE_DATA = new U64(0);
        static final U8 PRIVATE_DATA_LEN = new U8(8);
        static final Part AH_ATTR = new Part(16, 32);
        static final U32 QP_NUM = new U32(48);
        static final U32 QKEY = new U32(52);
    }

    @C("ibv_sa_path_rec")
    static final class PathRec {
        static final Part DGID = new Part(0, 16);
        static final U16 DLID = new U16(32);
        static final U8 SL = new U8(56);
    }

    @C("sockaddr_in")
    static final class SockaddrIn {
        @C("sin_family")
        static final U16 FAMILY = new U16(0);

        @C("sin_port")
        static final U16 PORT = new U16(2);

        @C("sin_addr")
        static final Part ADDRESS = new Part(4, 4);
    }

    @C("sockaddr_in6")
    static final class SockaddrIn6 {
        static final long BYTES = 28;

        @C("sin6_addr")
        static final Part ADDRESS = new Part(8, 16);

        @C("sin6_scope_id")
        static final U32 SCOPE = new U32(24);
    }

    @C("pollfd")
    static final class PollFd {
        static final long BYTES = 8;
        static final U32 FD = new U32(0);
        static final U16 EVENTS = new U16(4);
        static final U16 REVENTS = new U16(6);
    }

    @C("rlimit")
    static final class Rlimit {
        static final long BYTES = 16;

        @C("rlim_cur")
        static final U64 CURRENT = new U64(0);
    }
}
