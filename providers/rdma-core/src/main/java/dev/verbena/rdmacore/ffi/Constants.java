package dev.verbena.rdmacore.ffi;

/** Constants of the C headers, by their names there. The tests' {@code AbiAssertions} has the compiler check them. */
public final class Constants {
    public static final int IBV_TRANSPORT_IB = 0;
    public static final int IBV_TRANSPORT_IWARP = 1;
    public static final int IBV_LINK_LAYER_ETHERNET = 2;
    static final int IBV_GID_TYPE_ROCE_V1 = 1;
    static final int IBV_GID_TYPE_ROCE_V2 = 2;
    public static final int IBV_PORT_ACTIVE = 4;
    public static final int IBV_ATOMIC_NONE = 0;
    public static final int IBV_DEVICE_MEM_WINDOW = 0x20000;
    public static final int IBV_DEVICE_MEM_WINDOW_TYPE_2B = 0x1000000;

    public static final int IBV_ACCESS_LOCAL_WRITE = 0x1;
    public static final int IBV_ACCESS_REMOTE_WRITE = 0x2;
    public static final int IBV_ACCESS_REMOTE_READ = 0x4;
    public static final int IBV_ACCESS_REMOTE_ATOMIC = 0x8;
    public static final int IBV_ACCESS_MW_BIND = 0x10;
    public static final int IBV_ACCESS_ZERO_BASED = 0x20;
    public static final int IBV_ACCESS_ON_DEMAND = 0x40;
    public static final int IBV_ACCESS_HUGETLB = 0x80;
    public static final int IBV_ACCESS_OPTIONAL_RANGE = 0x3FF00000;
    public static final int IBV_REREG_MR_CHANGE_TRANSLATION = 0x1;
    public static final int IBV_REREG_MR_CHANGE_PD = 0x2;
    public static final int IBV_REREG_MR_CHANGE_ACCESS = 0x4;
    public static final int IBV_MW_TYPE_1 = 1;
    public static final int IBV_MW_TYPE_2 = 2;

    public static final int IBV_QPT_RC = 2;
    public static final int IBV_QPT_UC = 3;
    public static final int IBV_QPT_UD = 4;
    public static final int IBV_QPS_RESET = 0;
    public static final int IBV_QPS_INIT = 1;
    public static final int IBV_QPS_RTR = 2;
    public static final int IBV_QPS_RTS = 3;
    public static final int IBV_QPS_SQD = 4;
    public static final int IBV_QPS_ERR = 6;
    public static final int IBV_MIG_MIGRATED = 0;
    public static final int IBV_SRQ_LIMIT = 2;

    public static final int IBV_QP_STATE = 0x1;
    public static final int IBV_QP_CUR_STATE = 0x2;
    public static final int IBV_QP_ACCESS_FLAGS = 0x8;
    public static final int IBV_QP_PKEY_INDEX = 0x10;
    public static final int IBV_QP_PORT = 0x20;
    public static final int IBV_QP_QKEY = 0x40;
    public static final int IBV_QP_AV = 0x80;
    public static final int IBV_QP_PATH_MTU = 0x100;
    public static final int IBV_QP_TIMEOUT = 0x200;
    public static final int IBV_QP_RETRY_CNT = 0x400;
    public static final int IBV_QP_RNR_RETRY = 0x800;
    public static final int IBV_QP_RQ_PSN = 0x1000;
    public static final int IBV_QP_MAX_QP_RD_ATOMIC = 0x2000;
    public static final int IBV_QP_ALT_PATH = 0x4000;
    public static final int IBV_QP_MIN_RNR_TIMER = 0x8000;
    public static final int IBV_QP_SQ_PSN = 0x10000;
    public static final int IBV_QP_MAX_DEST_RD_ATOMIC = 0x20000;
    public static final int IBV_QP_PATH_MIG_STATE = 0x40000;
    public static final int IBV_QP_DEST_QPN = 0x100000;
    public static final int IBV_QP_RATE_LIMIT = 0x2000000;

    public static final int IBV_WR_RDMA_WRITE = 0;
    public static final int IBV_WR_RDMA_WRITE_WITH_IMM = 1;
    public static final int IBV_WR_SEND = 2;
    public static final int IBV_WR_SEND_WITH_IMM = 3;
    public static final int IBV_WR_RDMA_READ = 4;
    public static final int IBV_WR_ATOMIC_CMP_AND_SWP = 5;
    public static final int IBV_WR_ATOMIC_FETCH_AND_ADD = 6;
    public static final int IBV_WR_LOCAL_INV = 7;
    public static final int IBV_WR_BIND_MW = 8;
    public static final int IBV_WR_SEND_WITH_INV = 9;
    public static final int IBV_SEND_FENCE = 0x1;
    public static final int IBV_SEND_SIGNALED = 0x2;
    public static final int IBV_SEND_SOLICITED = 0x4;
    public static final int IBV_SEND_INLINE = 0x8;

    public static final int IBV_WC_SUCCESS = 0;
    public static final int IBV_WC_LOC_LEN_ERR = 1;
    public static final int IBV_WC_LOC_QP_OP_ERR = 2;
    public static final int IBV_WC_LOC_PROT_ERR = 4;
    public static final int IBV_WC_WR_FLUSH_ERR = 5;
    public static final int IBV_WC_MW_BIND_ERR = 6;
    public static final int IBV_WC_LOC_ACCESS_ERR = 8;
    public static final int IBV_WC_REM_INV_REQ_ERR = 9;
    public static final int IBV_WC_REM_ACCESS_ERR = 10;
    public static final int IBV_WC_REM_OP_ERR = 11;
    public static final int IBV_WC_RETRY_EXC_ERR = 12;
    public static final int IBV_WC_RNR_RETRY_EXC_ERR = 13;
    public static final int IBV_WC_SEND = 0;
    public static final int IBV_WC_RDMA_WRITE = 1;
    public static final int IBV_WC_RDMA_READ = 2;
    public static final int IBV_WC_COMP_SWAP = 3;
    public static final int IBV_WC_FETCH_ADD = 4;
    public static final int IBV_WC_BIND_MW = 5;
    public static final int IBV_WC_LOCAL_INV = 6;
    public static final int IBV_WC_RECV = 128;
    public static final int IBV_WC_RECV_RDMA_WITH_IMM = 129;
    public static final int IBV_WC_GRH = 0x1;
    public static final int IBV_WC_WITH_IMM = 0x2;
    public static final int IBV_WC_WITH_INV = 0x8;

    public static final int IBV_EVENT_CQ_ERR = 0;
    public static final int IBV_EVENT_QP_FATAL = 1;
    public static final int IBV_EVENT_QP_REQ_ERR = 2;
    public static final int IBV_EVENT_QP_ACCESS_ERR = 3;
    public static final int IBV_EVENT_COMM_EST = 4;
    public static final int IBV_EVENT_DEVICE_FATAL = 8;
    public static final int IBV_EVENT_PORT_ACTIVE = 9;
    public static final int IBV_EVENT_PORT_ERR = 10;
    public static final int IBV_EVENT_SRQ_ERR = 14;
    public static final int IBV_EVENT_SRQ_LIMIT_REACHED = 15;
    public static final int IBV_EVENT_QP_LAST_WQE_REACHED = 16;

    public static final int RDMA_PS_TCP = 0x106;
    public static final int RDMA_PS_UDP = 0x111;
    public static final int RDMA_CM_EVENT_ADDR_RESOLVED = 0;
    public static final int RDMA_CM_EVENT_ADDR_ERROR = 1;
    public static final int RDMA_CM_EVENT_ROUTE_RESOLVED = 2;
    public static final int RDMA_CM_EVENT_ROUTE_ERROR = 3;
    public static final int RDMA_CM_EVENT_CONNECT_REQUEST = 4;
    public static final int RDMA_CM_EVENT_CONNECT_RESPONSE = 5;
    public static final int RDMA_CM_EVENT_CONNECT_ERROR = 6;
    public static final int RDMA_CM_EVENT_UNREACHABLE = 7;
    public static final int RDMA_CM_EVENT_REJECTED = 8;
    public static final int RDMA_CM_EVENT_ESTABLISHED = 9;
    public static final int RDMA_CM_EVENT_DISCONNECTED = 10;
    public static final int RDMA_CM_EVENT_DEVICE_REMOVAL = 11;
    public static final int RDMA_CM_EVENT_MULTICAST_JOIN = 12;
    public static final int RDMA_CM_EVENT_MULTICAST_ERROR = 13;
    public static final int RDMA_CM_EVENT_TIMEWAIT_EXIT = 15;
    public static final int RDMA_MAX_RESP_RES = 0xFF;
    public static final int RDMA_OPTION_ID_TOS = 0;
    public static final int RDMA_OPTION_ID_REUSEADDR = 1;
    public static final int RDMA_OPTION_ID_AFONLY = 2;

    public static final int EPERM = 1;
    public static final int EIO = 5;

    public static final int EBADF = 9;
    public static final int EAGAIN = 11;
    public static final int ENOMEM = 12;
    public static final int EACCES = 13;
    public static final int EFAULT = 14;
    public static final int EBUSY = 16;
    public static final int ENODEV = 19;
    public static final int EINVAL = 22;
    static final int ENFILE = 23;
    static final int EMFILE = 24;
    public static final int ENOSYS = 38;
    public static final int EOVERFLOW = 75;
    public static final int EOPNOTSUPP = 95;
    public static final int EADDRINUSE = 98;
    public static final int EADDRNOTAVAIL = 99;
    public static final int ENETUNREACH = 101;
    public static final int ETIMEDOUT = 110;
    public static final int ECONNREFUSED = 111;
    public static final int EHOSTUNREACH = 113;
    public static final int EAFNOSUPPORT = 97;
    public static final int ECONNRESET = 104;
    public static final int EISCONN = 106;

    public static final int AF_UNIX = 1;
    public static final int SOCK_DGRAM = 2;
    public static final int SOCK_CLOEXEC = 0x80000;

    static final int AF_INET = 2;
    static final int AF_INET6 = 10;
    public static final int POLLIN = 1;
    public static final int F_SETFL = 4;
    public static final int O_NONBLOCK = 0x800;
    public static final int O_CLOEXEC = 0x80000;
    static final int RTLD_NOW = 2;
    static final int RLIMIT_MEMLOCK = 8;

    private Constants() {}
}
