package dev.verbena.ipoib.tun;

import dev.verbena.common.Linux;
import dev.verbena.common.SystemCall;
import dev.verbena.ipoib.wire.IpPrefix;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/** Sets one interface up, by rtnetlink(7). */
public final class Netlink implements AutoCloseable {
    /** Of a {@code struct ifreq}, and the name that starts it. */
    public static final int REQUEST_BYTES = 40;

    public static final int NAME_BYTES = 16;

    private static final int RAW_AND_CLOSED_ON_EXEC = 3 | Linux.O_CLOEXEC;
    private static final int RTMGRP_LINK = 1;
    private static final int SIOCGIFINDEX = 0x8933;
    private static final int HEADER_BYTES = 16;
    private static final short REQUEST_WITH_ACK = 0x5;
    private static final short RTM_SETLINK = 19;
    private static final short RTM_NEWADDR = 20;
    private static final int IFF_UP = 1;
    private static final int IFLA_MTU = 4;
    private static final int IFLA_AF_SPEC = 26;
    private static final int IFLA_INET6_ADDR_GEN_MODE = 8;
    private static final byte GENERATE_NONE = 1;
    private static final int IFA_LOCAL = 2;

    private final Arena arena = Arena.ofConfined();
    private final MemorySegment memory = arena.allocate(1024, 8);
    private final ByteBuffer message = memory.asByteBuffer().order(ByteOrder.nativeOrder());
    private final String name;
    private final long socket;

    public Netlink(String name) throws IOException {
        this.name = name;
        socket = SetupErrors.check(
                SystemCall.SOCKET.call(Linux.AF_NETLINK, RAW_AND_CLOSED_ON_EXEC, 0), "set " + name + " up");
    }

    public void bringUp(int mtu, List<IpPrefix> addresses) throws IOException {
        int index = findIndex();
        attribute(beginLink(index, 0), IFLA_MTU, Integer.BYTES).putInt(mtu);
        SetupErrors.check(exchange(RTM_SETLINK), "set the MTU of " + name);
        // The link answers only for the addresses that it knows. Without IPv6 this fails, and need not succeed.
        ByteBuffer ipv6 = attribute(attribute(beginLink(index, 0), IFLA_AF_SPEC, 12), Linux.AF_INET6, 8);
        attribute(ipv6, IFLA_INET6_ADDR_GEN_MODE, 1).put(GENERATE_NONE).put(new byte[3]);
        var _ = exchange(RTM_SETLINK);
        beginLink(index, IFF_UP);
        SetupErrors.check(exchange(RTM_SETLINK), "bring " + name + " up");
        for (IpPrefix address : addresses) {
            add(index, address);
        }
    }

    /** Returns a socket that becomes readable when an interface changes, for the caller to close. */
    public static long subscribe() throws IOException {
        long news = SetupErrors.check(
                SystemCall.SOCKET.call(Linux.AF_NETLINK, RAW_AND_CLOSED_ON_EXEC | Linux.O_NONBLOCK, 0),
                "watch the interfaces");
        ByteBuffer address = ByteBuffer.allocate(12).order(ByteOrder.nativeOrder());
        SystemCall.BIND.callWith(
                news, address.putShort(0, (short) Linux.AF_NETLINK).putInt(8, RTMGRP_LINK), 12);
        return news;
    }

    /** Linux takes an interface's IPv6 addresses away when it goes down. */
    public void restore(List<IpPrefix> addresses) throws IOException {
        int index = findIndex();
        addresses.stream().filter(own -> own.address().isIpv6()).forEach(own -> request(index, own));
    }

    private int findIndex() throws IOException {
        memory.setString(0, name);
        SetupErrors.check(SystemCall.IOCTL.call(socket, SIOCGIFINDEX, memory.address()), "find " + name);
        return message.getInt(NAME_BYTES);
    }

    private long request(int index, IpPrefix prefix) {
        byte[] address = prefix.address().toBytes();
        message.position(HEADER_BYTES)
                .put((byte) (prefix.address().isIpv6() ? Linux.AF_INET6 : Linux.AF_INET))
                .put((byte) prefix.length())
                .putShort((short) 0)
                .putInt(index);
        attribute(message, IFA_LOCAL, address.length).put(address);
        return exchange(RTM_NEWADDR);
    }

    private void add(int index, IpPrefix prefix) throws IOException {
        long result = request(index, prefix);
        boolean lacksIpv6 = prefix.address().isIpv6() && (result == -Linux.EACCES || result == -Linux.EOPNOTSUPP);
        if (!lacksIpv6) {
            SetupErrors.check(result, "give " + name + " the address " + prefix);
        } else if (!prefix.address().toInetAddress().isLinkLocalAddress()) {
            throw new IOException("cannot give " + name + " the address " + prefix
                    + ": IPv6 is off; see the sysctl net.ipv6.conf.default.disable_ipv6");
        }
    }

    private ByteBuffer beginLink(int index, int flags) {
        return message.position(HEADER_BYTES)
                .putInt(0)
                .putInt(index)
                .putInt(flags)
                .putInt(flags);
    }

    private static ByteBuffer attribute(ByteBuffer out, int type, int length) {
        return out.putShort((short) (4 + length)).putShort((short) type);
    }

    /** Returns 0, or the negated error number. */
    private long exchange(short type) {
        int length = message.position();
        message.putInt(0, length)
                .putShort(4, type)
                .putShort(6, REQUEST_WITH_ACK)
                .putLong(8, 0);
        long result = SystemCall.WRITE.call(socket, memory, length, 0, 0);
        result = result < 0 ? result : SystemCall.READ.call(socket, memory, memory.byteSize(), 0, 0);
        return result < 0 ? result : message.getInt(HEADER_BYTES);
    }

    @Override
    public void close() {
        SystemCall.CLOSE.call(socket);
        arena.close();
    }
}
