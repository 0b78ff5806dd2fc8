package dev.verbena.rdmacore.ffi;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;

import java.lang.reflect.Field;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Prints a C file that compiles only if each size, offset and constant of this binding is that of the installed headers. */
final class AbiAssertions {
    private static final List<String> HEADERS = List.of(
            "dlfcn.h",
            "errno.h",
            "fcntl.h",
            "poll.h",
            "stddef.h",
            "sys/resource.h",
            "infiniband/verbs.h",
            "rdma/rdma_cma.h");

    /** The name in C of each structure, and of each member that is not its field's name in lower case. */
    private static final Map<String, String> C_NAMES =
            """
            Context ibv_context
            Context.ALLOC_MW ops.alloc_mw
            Context.BIND_MW ops.bind_mw
            Context.DEALLOC_MW ops.dealloc_mw
            Context.POLL_CQ ops.poll_cq
            Context.REQ_NOTIFY_CQ ops.req_notify_cq
            Context.POST_SRQ_RECV ops.post_srq_recv
            Context.POST_SEND ops.post_send
            Context.POST_RECV ops.post_recv
            IbvDevice ibv_device
            DeviceAttr ibv_device_attr
            PortAttr ibv_port_attr
            GidEntry ibv_gid_entry
            CompChannel ibv_comp_channel
            AsyncEvent ibv_async_event
            AsyncEvent.ELEMENT element.qp
            AsyncEvent.PORT element.port_num
            Pd ibv_pd
            Mr ibv_mr
            Mw ibv_mw
            MwBind ibv_mw_bind
            MwBindInfo ibv_mw_bind_info
            Cq ibv_cq
            Qp ibv_qp
            QpInitAttr ibv_qp_init_attr
            QpInitAttr.MAX_SEND_WR cap.max_send_wr
            QpInitAttr.MAX_RECV_WR cap.max_recv_wr
            QpInitAttr.MAX_SEND_SGE cap.max_send_sge
            QpInitAttr.MAX_RECV_SGE cap.max_recv_sge
            QpInitAttr.MAX_INLINE_DATA cap.max_inline_data
            QpAttr ibv_qp_attr
            Ah ibv_ah
            AhAttr ibv_ah_attr
            AhAttr.DGID grh.dgid
            AhAttr.SGID_INDEX grh.sgid_index
            AhAttr.HOP_LIMIT grh.hop_limit
            Srq ibv_srq
            SrqInitAttr ibv_srq_init_attr
            SrqInitAttr.MAX_WR attr.max_wr
            SrqInitAttr.MAX_SGE attr.max_sge
            SrqAttr ibv_srq_attr
            Sge ibv_sge
            SendWr ibv_send_wr
            SendWr.REMOTE_ADDR wr.rdma.remote_addr
            SendWr.RKEY wr.rdma.rkey
            SendWr.ATOMIC_ADDR wr.atomic.remote_addr
            SendWr.COMPARE_ADD wr.atomic.compare_add
            SendWr.SWAP wr.atomic.swap
            SendWr.ATOMIC_RKEY wr.atomic.rkey
            SendWr.AH wr.ud.ah
            SendWr.REMOTE_QPN wr.ud.remote_qpn
            SendWr.REMOTE_QKEY wr.ud.remote_qkey
            SendWr.MW bind_mw.mw
            SendWr.MW_RKEY bind_mw.rkey
            SendWr.BIND_INFO bind_mw.bind_info
            RecvWr ibv_recv_wr
            Wc ibv_wc
            EventChannel rdma_event_channel
            RdmaCmId rdma_cm_id
            RdmaCmId.SOURCE route.addr.src_storage
            RdmaCmId.DESTINATION route.addr.dst_storage
            RdmaCmId.PATH_REC route.path_rec
            RdmaCmId.SGID route.addr.addr.ibaddr.sgid
            RdmaCmId.DGID route.addr.addr.ibaddr.dgid
            RdmaCmId.PKEY route.addr.addr.ibaddr.pkey
            RdmaCmEvent rdma_cm_event
            RdmaCmEvent.CONN param.conn
            RdmaCmEvent.UD param.ud
            ConnParam rdma_conn_param
            UdParam rdma_ud_param
            PathRec ibv_sa_path_rec
            SockaddrIn sockaddr_in
            SockaddrIn.FAMILY sin_family
            SockaddrIn.PORT sin_port
            SockaddrIn.ADDRESS sin_addr
            SockaddrIn6 sockaddr_in6
            SockaddrIn6.ADDRESS sin6_addr
            SockaddrIn6.SCOPE sin6_scope_id
            PollFd pollfd
            Rlimit rlimit
            Rlimit.CURRENT rlim_cur
            """.lines().map(line -> line.split(" ", 2)).collect(toMap(pair -> pair[0], pair -> pair[1]));

    private AbiAssertions() {}

    static void main() throws IllegalAccessException {
        HEADERS.forEach(header -> IO.println("#include <" + header + ">"));
        for (Field constant : Constants.class.getDeclaredFields()) {
            print(constant.getName(), constant.getInt(null));
        }
        for (Class<?> library : List.of(VerbsStructs.class, CmStructs.class)) {
            for (Class<?> structure : library.getDeclaredClasses()) {
                printStructure(structure);
            }
        }
    }

    private static void printStructure(Class<?> structure) throws IllegalAccessException {
        String type = "struct " + requireNonNull(C_NAMES.get(structure.getSimpleName()), structure.getName());
        for (Field field : structure.getDeclaredFields()) {
            if (field.get(null) instanceof StructMember member) {
                String name = C_NAMES.getOrDefault(
                        structure.getSimpleName() + '.' + field.getName(),
                        field.getName().toLowerCase(Locale.ROOT));
                print("offsetof(" + type + ", " + name + ")", member.offset());
                print("sizeof(((" + type + " *) 0)->" + name + ")", member.size());
            } else {
                print("sizeof(" + type + ")", field.getLong(null));
            }
        }
    }

    private static void print(String expression, long value) {
        IO.println("_Static_assert(%s == %d, \"Verbena has %2$d for %1$s\");".formatted(expression, value));
    }
}
