package dev.verbena.common;

import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Optional;

/**
 * Asks Linux, through sock_diag(7), which socket would get a packet. That is one look-up in a hash table. The answer may be
 * a listener or a wildcard, so the caller checks its addresses. It needs {@linkplain SystemCall#obstacle native access}.
 */
final class SockDiag {
    private static final int SOCK_DGRAM = 2;
    private static final int IPPROTO_TCP = 6;
    private static final int IPPROTO_UDP = 17;
    private static final int NETLINK_SOCK_DIAG = 4;
    private static final short SOCK_DIAG_BY_FAMILY = 20;
    private static final short NLM_F_REQUEST = 1;
    private static final int ALL_STATES = -1;
    private static final long NO_COOKIE = -1;

    // struct nlmsghdr, and then struct inet_diag_req_v2 or struct inet_diag_msg
    private static final int TYPE = 4;
    private static final int BODY = 16;
    private static final int REQUEST_BYTES = BODY + 56;
    private static final int REPLY_STATE = BODY + 1;
    private static final int REPLY_PORTS = BODY + 4;
    private static final int REPLY_ADDRESSES = BODY + 8;
    private static final int REPLY_UID = BODY + 64;
    private static final int REPLY_INODE = BODY + 68;
    private static final int ADDRESS_BYTES = 16;
    private static final int BUFFER_BYTES = 1024;

    private SockDiag() {}

    /**
     * Finds the socket at {@code address} that gets the packets of {@code remote}.
     *
     * @param link the index of the interface by which they arrive
     * @return nothing if there is none, if the kernel lacks the module for the protocol, or if this process may not ask
     */
    static Optional<SocketEntry> find(
            SocketEntry.Protocol protocol, InetSocketAddress address, InetSocketAddress remote, int link)
            throws IOException {
        long socket = SystemCall.SOCKET.call(
                Linux.AF_NETLINK, SOCK_DGRAM | Linux.O_NONBLOCK | Linux.O_CLOEXEC, NETLINK_SOCK_DIAG);
        if (socket < 0) {
            return Optional.empty();
        }
        try {
            // For UDP, Linux takes the two ends of a request in the other order.
            boolean swapped = protocol == SocketEntry.Protocol.UDP;
            ByteBuffer message = encode(protocol, swapped ? remote : address, swapped ? address : remote, link);
            // The kernel answers within the write. No user without CAP_NET_ADMIN can send to this socket.
            boolean found = SystemCall.WRITE.callWith(socket, message.clear(), REQUEST_BYTES) == REQUEST_BYTES
                    && SystemCall.READ.callWith(socket, message, BUFFER_BYTES) >= REPLY_INODE + Integer.BYTES
                    && message.getShort(TYPE) == SOCK_DIAG_BY_FAMILY;
            return found ? Optional.of(decode(message)) : Optional.empty();
        } finally {
            SystemCall.CLOSE.call(socket);
        }
    }

    private static ByteBuffer encode(
            SocketEntry.Protocol protocol, InetSocketAddress source, InetSocketAddress destination, int link) {
        ByteBuffer out = ByteBuffer.allocate(BUFFER_BYTES).order(ByteOrder.nativeOrder());
        out.putInt(REQUEST_BYTES)
                .putShort(SOCK_DIAG_BY_FAMILY)
                .putShort(NLM_F_REQUEST)
                .position(BODY);
        out.put((byte) (source.getAddress() instanceof Inet6Address ? Linux.AF_INET6 : Linux.AF_INET))
                .put((byte) (protocol == SocketEntry.Protocol.TCP ? IPPROTO_TCP : IPPROTO_UDP))
                .putShort((short) 0)
                .putInt(ALL_STATES);
        out.order(ByteOrder.BIG_ENDIAN).putShort((short) source.getPort()).putShort((short) destination.getPort());
        int at = out.position();
        out.put(at, source.getAddress().getAddress())
                .put(at + ADDRESS_BYTES, destination.getAddress().getAddress())
                .position(at + 2 * ADDRESS_BYTES);
        return out.order(ByteOrder.nativeOrder()).putInt(link).putLong(NO_COOKIE);
    }

    private static SocketEntry decode(ByteBuffer in) throws IOException {
        return new SocketEntry(
                decodeAddress(in, 0),
                decodeAddress(in, 1),
                in.get(REPLY_STATE),
                in.getInt(REPLY_UID),
                Integer.toUnsignedLong(in.getInt(REPLY_INODE)));
    }

    private static InetSocketAddress decodeAddress(ByteBuffer in, int index) throws IOException {
        byte[] host = new byte[in.get(BODY) == Linux.AF_INET6 ? ADDRESS_BYTES : Integer.BYTES];
        in.get(REPLY_ADDRESSES + index * ADDRESS_BYTES, host);
        int port = in.duplicate().order(ByteOrder.BIG_ENDIAN).getChar(REPLY_PORTS + index * Short.BYTES);
        return new InetSocketAddress(InetAddress.getByAddress(host), port);
    }
}
