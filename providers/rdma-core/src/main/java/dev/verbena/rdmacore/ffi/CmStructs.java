package dev.verbena.rdmacore.ffi;

import dev.verbena.rdmacore.ffi.StructMember.Part;
import dev.verbena.rdmacore.ffi.StructMember.U16;
import dev.verbena.rdmacore.ffi.StructMember.U32;
import dev.verbena.rdmacore.ffi.StructMember.U64;
import dev.verbena.rdmacore.ffi.StructMember.U8;

/** The structures of librdmacm and the C library, as {@link VerbsStructs} has those of libibverbs. */
public final class CmStructs {
    private CmStructs() {}

    public static final class EventChannel {
        public static final U32 FD = new U32(0);
    }

    public static final class RdmaCmId {
        public static final U64 VERBS = new U64(0);
        public static final U64 CHANNEL = new U64(8);
        public static final U64 CONTEXT = new U64(16);
        public static final U64 QP = new U64(24);
        public static final Part SGID = new Part(288, 16);
        public static final Part DGID = new Part(304, 16);
        public static final U16 PKEY = new U16(320);
        public static final U32 PS = new U32(344);
        public static final U64 PD = new U64(400);
        public static final U32 QP_TYPE = new U32(408);
        public static final Part SOURCE = new Part(32, 128);
        public static final Part DESTINATION = new Part(160, 128);
        public static final U64 EVENT = new U64(352);
        public static final U64 PATH_REC = new U64(328);
        public static final U8 PORT_NUM = new U8(348);
    }

    public static final class RdmaCmEvent {
        public static final long BYTES = 80;
        public static final U64 ID = new U64(0);
        public static final U64 LISTEN_ID = new U64(8);
        public static final U32 EVENT = new U32(16);
        public static final U32 STATUS = new U32(20);
        public static final Part CONN = new Part(24, 24);
        public static final Part UD = new Part(24, 56);
    }

    public static final class ConnParam {
        public static final long BYTES = 24;
        public static final U64 PRIVATE_DATA = new U64(0);
        public static final U8 PRIVATE_DATA_LEN = new U8(8);
        public static final U8 RESPONDER_RESOURCES = new U8(9);
        public static final U8 INITIATOR_DEPTH = new U8(10);
        public static final U8 RETRY_COUNT = new U8(12);
        public static final U8 RNR_RETRY_COUNT = new U8(13);
        public static final U8 SRQ = new U8(14);
        public static final U32 QP_NUM = new U32(16);
    }

    public static final class UdParam {
        public static final U64 PRIVATE_DATA = new U64(0);
        public static final U8 PRIVATE_DATA_LEN = new U8(8);
        public static final Part AH_ATTR = new Part(16, 32);
        public static final U32 QP_NUM = new U32(48);
        public static final U32 QKEY = new U32(52);
    }

    public static final class PathRec {
        public static final Part DGID = new Part(0, 16);
        public static final U16 DLID = new U16(32);
        public static final U8 SL = new U8(56);
    }

    static final class SockaddrIn {
        static final U16 FAMILY = new U16(0);
        static final U16 PORT = new U16(2);
        static final Part ADDRESS = new Part(4, 4);
    }

    static final class SockaddrIn6 {
        static final long BYTES = 28;
        static final Part ADDRESS = new Part(8, 16);
        static final U32 SCOPE = new U32(24);
    }

    public static final class PollFd {
        public static final long BYTES = 8;
        public static final U32 FD = new U32(0);
        public static final U16 EVENTS = new U16(4);
        public static final U16 REVENTS = new U16(6);
    }

    static final class Rlimit {
        static final long BYTES = 16;
        static final U64 CURRENT = new U64(0);
    }
}
